"""Debian's LLVM, as the judge of the parts of the dialect that do not depend on the target."""

import io
import shutil
import subprocess

import pytest
from elftools.elf.elffile import ELFFile


def needs(tool):
    return pytest.mark.skipif(not shutil.which(tool), reason=f"compares with {tool}, not installed")


def llvm_data(source):
    """The bytes of .data as llvm-mc assembles them, or None if it refuses the source."""
    command = ["llvm-mc", "-triple=i386-linux", "-filetype=obj", "-o", "-"]
    run = subprocess.run(command, input=source.encode(), capture_output=True, timeout=30)
    if run.returncode:
        return None
    return ELFFile(io.BytesIO(run.stdout)).get_section_by_name(".data").data()


def clang_text(source):
    """What clang's preprocessor makes of assembly, or None if it refuses it."""
    command = ["clang", "-E", "-P", "-undef", "-x", "assembler-with-cpp", "-"]
    run = subprocess.run(command, input=source.encode(), capture_output=True, timeout=30)
    return None if run.returncode else run.stdout.decode()
