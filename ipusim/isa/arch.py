"""The three architectures, and their memory maps."""

import attrs

from ipusim.errors import UsageError, did_you_mean

WORKERS = 6
BANK_SIZE = 0x4000
ADDRESS_BITS = 21
FETCH_AHEAD = {False: 16, True: 64}  # bytes past the program counter: worker, supervisor


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


@attrs.frozen(cache_hash=True)
class Arch:
    """Memory has a linear, executable region from `base`, then a two-way interleaved one."""

    name: str
    version: int
    base: int
    interleaved_base: int
    end: int
    repeat_bits: int
    amp_sets: int

    @property
    def size(self) -> int:
        return self.end - self.base

    @property
    def address_mask(self) -> int:
        """The bits that a control register keeps of an address."""
        return (1 << (self.end - 1).bit_length()) - 1

    @property
    def max_repeat(self) -> int:
        return (1 << self.repeat_bits) - 1

    def bank(self, address: int) -> int:
        """The number of the memory element that holds `address`."""
        if address < self.interleaved_base:
            return (address - self.base) // BANK_SIZE
        linear_banks = (self.interleaved_base - self.base) // BANK_SIZE
        pair = (address - self.interleaved_base) // (2 * BANK_SIZE)
        return linear_banks + 2 * pair + (address >> 3 & 1)


IPU1 = Arch("ipu1", 1, 0x40000, 0x60000, 0x80000, repeat_bits=12, amp_sets=1)
IPU2 = Arch("ipu2", 2, 0x4C000, 0x80000, 0xE8000, repeat_bits=16, amp_sets=2)
IPU21 = attrs.evolve(IPU2, name="ipu21", version=21)
ARCHITECTURES = {arch.name: arch for arch in (IPU1, IPU2, IPU21)}


def architecture(name: str) -> Arch:
    if name not in ARCHITECTURES:
        hint = did_you_mean(str(name), ARCHITECTURES) or f"; choose {', '.join(ARCHITECTURES)}"
        raise UsageError(f"there is no architecture '{name}'{hint}")
    return ARCHITECTURES[name]
