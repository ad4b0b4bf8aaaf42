"""Decides whether calls may share a process.

Each call gets a fresh copy of the code's own module, so state could only pass from one to the next through the
interpreter or a library module. Code that shows any means of reaching those gets a new process for each call.
"""

import sys
from opcode import opmap
from types import CodeType

HARMLESS_MODULES = frozenset(
    """__future__ array bisect calendar cmath collections copy dataclasses datetime decimal enum fractions functools
    heapq itertools json math numbers operator random re statistics string textwrap typing unicodedata""".split()  # noqa: SIM905
)
_REACHING_NAMES = frozenset(
    """attrgetter methodcaller delattr getattr setattr eval exec globals locals vars update_wrapper register
    getcontext setcontext DefaultContext setfirstweekday modules _cache gi_frame cr_frame ag_frame tb_frame
    __import__ __builtins__ __dict__ __globals__ __self__ __class__ __subclasses__ __getattribute__ __setattr__
    __delattr__ __loader__ __spec__ __del__""".split()  # noqa: SIM905
)
_REACHING_MODULES = frozenset(sys.stdlib_module_names) - HARMLESS_MODULES
_IMPORT, _STORE, _DELETE = opmap["IMPORT_NAME"], opmap["STORE_ATTR"], opmap["DELETE_ATTR"]


def may_leave_state(program: CodeType) -> bool:
    names: set[str] = set()
    operations = b""
    blocks = [program]
    for block in blocks:
        names.update(block.co_names)
        operations += block.co_code[::2]
        blocks += [constant for constant in block.co_consts if type(constant) is CodeType]
    if not names.isdisjoint(_REACHING_NAMES):
        return True
    if _IMPORT not in operations:
        return False
    packages = {name.partition(".")[0] for name in names}
    return _STORE in operations or _DELETE in operations or not packages.isdisjoint(_REACHING_MODULES)
