"""The programs whose answers are in `fixtures/torch/refusals.txt`."""

import cases
from recorded import REFUSING_RULES, program

from devlint.knowledge.refusals import COLLECTIVES


def _programs():
    """The fixtures of `REFUSING_RULES`, and each collective with each of its tensors on the CPU."""
    for case in cases.ALL:
        if {case.name[:6].upper(), *case.expected.values()} & {*REFUSING_RULES}:
            yield case
    for name, parameters in COLLECTIVES.items():
        sent = [each[:-1] for each in parameters if each.endswith("!")]
        others = {"output": "g", **dict.fromkeys(("tensor_list", "gather_list"), "[g]")}
        others |= {"scatter_list": "[g]", "input_list": "[g]", "src": "0", "dst": "0"}
        for stray in () if name.endswith(".send") else sent:  # That needs a second process.
            given = {each: others[each] for each in parameters if each in others}
            given |= {each: "c" if each == stray else "g" for each in sent}
            call = f"{name}({', '.join(map('='.join, given.items()))})"
            source = program(f'torch.distributed.init_process_group("nccl"); {call}')
            yield cases.Case(call, source, "", {})


ALL = [*_programs()]
