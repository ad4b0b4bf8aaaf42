"""Decides whether calls may share a process.

Each call gets a fresh copy of the code's own module, so state could only pass from one to the next through the
interpreter or a library module. Code that shows any means of reaching those gets a new process for each call.
"""

from opcode import opmap
from types import CodeType

HARMLESS_MODULES = frozenset(
    """__future__ array bisect calendar cmath collections collections.abc copy dataclasses datetime decimal enum
    fractions functools heapq itertools json math numbers operator random re statistics string textwrap typing
    unicodedata""".split()  # noqa: SIM905
)
_REACHING_NAMES = frozenset(
    """attrgetter methodcaller delattr getattr setattr eval exec globals locals vars update_wrapper register
    getcontext setcontext DefaultContext setfirstweekday mdays sys _sys _os builtins bltns inspect _cache
    gi_frame cr_frame ag_frame tb_frame __import__ __builtins__ __dict__ __globals__ __self__ __class__
    __subclasses__ __getattribute__ __setattr__ __delattr__ __loader__ __spec__ __del__""".split()  # noqa: SIM905
)
_IMPORT, _STORE, _DELETE = opmap["IMPORT_NAME"], opmap["STORE_ATTR"], opmap["DELETE_ATTR"]


def may_leave_state(program: CodeType) -> bool:
    imports = changes_attributes = False
    blocks = [program]
    for block in blocks:
        names, operations = block.co_names, block.co_code[::2]
        # Past 256 names, an instruction's one byte no longer says which it means.
        if len(names) > 256 or not _REACHING_NAMES.isdisjoint(names):
            return True
        if _IMPORT in operations:
            imports = True
            instructions = zip(operations, block.co_code[1::2], strict=True)
            if any(operation == _IMPORT and names[name] not in HARMLESS_MODULES for operation, name in instructions):
                return True
        changes_attributes |= _STORE in operations or _DELETE in operations
        blocks += [constant for constant in block.co_consts if type(constant) is CodeType]
    return imports and changes_attributes
