"""Turn functions into machine code in this process, by way of the cache."""

import functools
import hashlib
import threading
from collections.abc import Callable

import llvmlite.binding as llvm

from ipusim import cache
from ipusim.ir.code import Function
from ipusim.ir.to_llvm import llvm_text

_UNNAMED = "unnamed"


class Jit:
    """A compiler for one CPU. What it has compiled lives as long as it does."""

    def __init__(self, cpu: str, features: str) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        self._triple = llvm.get_process_triple()
        self._cpu, self._features = cpu, features
        self._host = f"{llvm.llvm_version_info} {self._triple} {cpu} {features}"
        self._has_halves = "+f16c" in features or self._triple.startswith(("aarch64", "arm64"))
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), self._machine(0))
        self._machines = {False: self._machine(1), True: self._machine(2)}
        self._addresses: dict[str, int] = {}
        self._compiled: dict[str, bytes] = {}
        self._lock = threading.Lock()

    def address(self, key: str, build: Callable[[], Function], *, optimise: bool = False) -> int:
        """The address of the function that `key` stands for; `build` is called only if need be."""
        with self._lock:
            if key not in self._addresses:
                self._addresses[key] = self._load(f"{self._host} {key}", build, optimise)
            return self._addresses[key]

    def _load(self, key: str, build: Callable[[], Function], optimise: bool) -> int:
        entry = cache.load(key)
        if entry is None:
            # Many keys lead to the same text, as most code is alike for all architectures.
            text = llvm_text(build(), _UNNAMED, has_halves=self._has_halves)
            name = "f" + hashlib.sha256(text.encode()).hexdigest()
            if name not in self._compiled:
                self._compiled[name] = self._compile(text.replace(_UNNAMED, name), optimise)
            entry = name.encode() + b" " + self._compiled[name]
            cache.store(key, entry)
        symbol, _, code = entry.partition(b" ")
        if not self._engine.get_function_address(symbol.decode()):
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            self._engine.finalize_object()
        return int(self._engine.get_function_address(symbol.decode()))

    def _compile(self, text: str, optimise: bool) -> bytes:
        machine = self._machines[optimise]
        # A context of its own, or every constant ever compiled would be kept.
        with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
            module.triple = self._triple
            module.data_layout = str(machine.target_data)
            module.verify()
            if optimise:
                tuning = llvm.create_pipeline_tuning_options(speed_level=2)
                tuning.loop_unrolling = tuning.loop_vectorization = False
                tuning.loop_interleaving = tuning.slp_vectorization = False
                builder = llvm.create_pass_builder(machine, tuning)
                builder.getModulePassManager().run(module, builder)
            return bytes(machine.emit_object(module))

    def _machine(self, level: int) -> llvm.TargetMachine:
        target = llvm.Target.from_triple(self._triple)
        return target.create_target_machine(self._cpu, self._features, opt=level, jit=True)


@functools.cache
def host_jit() -> Jit:
    llvm.initialize_native_target()
    return Jit(llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
