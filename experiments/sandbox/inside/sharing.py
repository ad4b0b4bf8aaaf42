"""Decides whether calls may share a process.

Each call gets a fresh copy of the code's own module, so state could only pass from one to the next through the
interpreter or a library module. Code that shows any means of reaching those gets a new process for each call.
"""

from dis import get_instructions, opmap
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
        if not _REACHING_NAMES.isdisjoint(block.co_names):
            return True
        operations = block.co_code[::2]
        if _IMPORT in operations:  # `dis` is slow, so it reads only the blocks that import.
            imports = True
            if not HARMLESS_MODULES.issuperset(
                step.argval for step in get_instructions(block) if step.opcode == _IMPORT
            ):
                return True
        changes_attributes |= _STORE in operations or _DELETE in operations
        blocks += [constant for constant in block.co_consts if type(constant) is CodeType]
    return imports and changes_attributes
