"""The filter for both processors, checked without needing either."""

import os
import re
import struct
from pathlib import Path

import pytest

from experiments.sandbox.inside import linux

HEADERS = {"x86_64": "x86_64-linux-gnu/asm/unistd_64.h", "aarch64": "asm-generic/unistd.h"}


def decide(machine, architecture, number, *arguments):
    """Runs the BPF program as the kernel would."""
    data = struct.pack("<IIQ6Q", number, architecture, 0, *arguments, *[0] * (6 - len(arguments)))
    program = list(struct.iter_unpack("HBBI", linux.seccomp_program(machine)))
    position = held = 0
    while True:
        code, if_true, if_false, operand = program[position]
        position += 1
        if code == 0x06:
            return operand
        if code == 0x20:
            [held] = struct.unpack_from("<I", data, operand)
        else:
            position += if_true if {0x15: held == operand, 0x45: held & operand}[code] else if_false


@pytest.mark.parametrize("machine", linux.MACHINES)
def test_only_the_listed_calls_pass(machine):
    column, architecture = linux.MACHINES[machine]
    listed = {row[column] for row in (linux.ALLOWED | linux.OPENING).values()} - {None}
    numbers = [*range(500), 0x40000000]
    assert {n for n in numbers if decide(machine, architecture, n) == linux.ALLOW} == listed
    assert decide(machine, architecture, linux.OPENING["openat"][column], 0, 0, os.O_TRUNC) == linux.REFUSE
    assert decide(machine, 0x40000003, linux.ALLOWED["read"][column]) == linux.KILL


@pytest.mark.parametrize("machine", linux.MACHINES)
def test_the_numbers_are_the_kernels(machine):
    header = Path("/usr/include") / HEADERS[machine]
    if not header.exists():
        pytest.skip("needs the kernel's headers")
    known = {name: int(n) for name, n in re.findall(r"#define __NR(?:3264)?_(\w+)\s+(\d+)", header.read_text())}
    known.setdefault("newfstatat", known.get("fstatat"))
    ours = {name: row[linux.MACHINES[machine][0]] for name, row in (linux.ALLOWED | linux.OPENING).items()}
    assert ours == {name: known.get(name) for name in ours}
