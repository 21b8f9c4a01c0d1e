"""torch.compile, torch.export, torch.func, and tensors without data."""

import numpy as np
import pytest

import upsweep
from processes import run_python

torch = pytest.importorskip("torch")
assert_close = torch.testing.assert_close


def model(a, x, offsets):
    """Uses every operation, and shapes that depend on its input's."""
    states = upsweep.linear_scan(a, upsweep.add(x, a), 1, initial=0.5, offsets=offsets)
    totals = upsweep.sum(states, dim=1, offsets=offsets)
    return upsweep.cumsum(totals, 1, include_initial=True, initial=x[:, 0])


class Model(torch.nn.Module):
    def forward(self, a, x, offsets):
        return model(a, x, offsets)


def inputs(device, rows=3, length=8, requires_grad=False):
    random = torch.Generator().manual_seed(length)
    a, x = (torch.rand(rows, length, generator=random).to(device) for _ in range(2))
    offsets = torch.tensor([0, 2, 2, 5, 6, length], device=device)
    return a.requires_grad_(requires_grad), x.requires_grad_(requires_grad), offsets


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def test_inductor_with_dynamic_shapes_and_gradients(device):
    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for stance, rows, length in [("default", 3, 8), ("fail_on_recompile", 7, 100)]:
        arguments = inputs(device, rows, length, requires_grad=True)
        with torch.compiler.set_stance(stance):
            results = compiled(*arguments), model(*arguments)
        assert_close(*results)
        assert_close(*(torch.autograd.grad(result.sum(), arguments[:2]) for result in results))


def test_compiling_changes_no_bit(device):
    def function(x, bias):
        return upsweep.cumsum(x + bias, 1)

    x, bias = torch.randn(1, 129, 64, device=device), torch.randn(64, device=device)
    assert torch.equal(torch.compile(function, fullgraph=True)(x, bias), function(x, bias))


def test_compiled_out_scalars_and_transposes(device):
    def function(x, out, start):
        return upsweep.cumsum(upsweep.add(x.T, start), 0, initial=x.shape[0], out=out)

    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
    x, out = torch.ones(2, 3, device=device), torch.empty(3, 2, device=device)
    for start in (0.5, 1.5, 2):
        compiled(x, out, start)
        assert out[:, 0].tolist() == [2 + (1 + start) * step for step in (1, 2, 3)]


def scaled_by(number, x):
    return upsweep.linear_scan(number, upsweep.add(number, x), initial=number)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_compiled_numpy_scalar_is_still_a_number(dtype):
    def function(x):
        return scaled_by(np.exp(-0.1), x)

    x = torch.ones(50, dtype=dtype, requires_grad=True)
    results = torch.compile(function, fullgraph=True, backend="aot_eager")(x), function(x)
    assert results[0].dtype == dtype
    assert_close(*results)
    assert_close(*(torch.autograd.grad(result.sum(), x) for result in results))


def test_a_compiled_numpy_scalar_beside_a_list():
    def function(a):
        return upsweep.linear_scan(a, [1.0, 2.0], initial=np.exp(0.0))

    a = torch.full((2,), 0.5, dtype=torch.float64)
    compiled = torch.compile(function, backend="aot_eager")
    assert compiled(a).tolist() == [1.5, 2.75]


def test_export_of_numbers_made_from_a_dynamic_size():
    class Scaled(torch.nn.Module):
        def forward(self, x):
            return scaled_by(1 / x.shape[0], upsweep.add(x, x.shape[0]))

    sizes = [{0: torch.export.Dim.DYNAMIC}]
    exported = torch.export.export(Scaled(), (torch.ones(4),), dynamic_shapes=sizes)
    assert_close(exported.module()(torch.ones(7)), Scaled()(torch.ones(7)))


def test_a_length_that_depends_on_data():
    def function(x):
        kept = x[x > 0]
        return upsweep.sum(upsweep.cumsum(upsweep.add(kept, x[:1]), initial=x[0]))

    x = torch.tensor([1.0, -1.0, 2.0, 3.0], requires_grad=True)
    results = torch.compile(function, fullgraph=True, backend="aot_eager")(x), function(x)
    assert_close(*results)
    assert_close(*(torch.autograd.grad(result, x) for result in results))


def test_compiling_as_the_first_call_of_a_process():
    script = """
        import torch, upsweep
        function = torch.compile(lambda x: upsweep.cumsum(x) + 1, fullgraph=True, backend="eager")
        print(function(torch.ones(2)).tolist())
    """
    assert run_python(script).stdout == "[2.0, 3.0]\n"


def test_numpy_arrays_stay_numpy_under_compile():
    script = """
        import numpy, torch, upsweep
        function = torch.compile(lambda x: upsweep.add(upsweep.cumsum(x), 0.5), backend="eager")
        print(repr(function(numpy.ones(2, "float16"))))
    """
    assert run_python(script).stdout == "array([1.5, 2.5], dtype=float16)\n"


@pytest.mark.parametrize("strict", [False, True])
def test_export(device, strict):
    rows = {0: torch.export.Dim("rows")}
    program = torch.export.export(
        Model(), inputs(device), dynamic_shapes=(rows, rows, None), strict=strict
    )
    assert "upsweep.linear_scan" in program.graph_module.code
    arguments = inputs(device, rows=5, requires_grad=True)
    results = program.module()(*arguments), model(*arguments)
    assert_close(*results)
    assert_close(*(torch.autograd.grad(result.sum(), arguments[:2]) for result in results))


def test_an_exported_program_loads_in_another_process(tmp_path):
    torch.export.save(torch.export.export(Model(), inputs("cpu")), tmp_path / "model.pt2")
    script = f"""
        import torch, upsweep.torch_ops
        program = torch.export.load("{tmp_path}/model.pt2")
        print(program.module()(*program.example_inputs[0]).tolist())
    """
    assert run_python(script).stdout == f"{model(*inputs('cpu')).tolist()}\n"


@pytest.mark.parametrize(
    "options", [{}, {"pre_dispatch": True}, {"tracing_mode": "symbolic"}], ids=str
)
def test_make_fx_records_the_work(options):
    from torch.fx.experimental.proxy_tensor import make_fx

    a, x, offsets = inputs("cpu")
    graph = make_fx(model, **options)(a, x, offsets)
    assert_close(graph(x, a, offsets), model(x, a, offsets))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this torch has no jit.trace")
def test_jit_trace_records_the_work():
    traced = torch.jit.trace(lambda x: upsweep.cumsum(upsweep.add(x, x[:1])), torch.zeros(3))
    assert traced(torch.ones(4)).tolist() == [2, 4, 6, 8]


def test_meta_and_fake_tensors():
    from torch._subclasses import FakeTensorMode

    assert model(*inputs("meta")).shape == (3, 6)
    with FakeTensorMode():
        result = upsweep.cumsum(torch.empty(2, 3, dtype=torch.int8), 0, include_initial=True)
    assert (result.shape, result.dtype) == ((3, 3), torch.int64)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("transform", ["jacrev", "jacfwd", "hessian"])
def test_functional_transforms(transform, compiled):
    def ours(x):
        return upsweep.sum(upsweep.cumsum(x) ** 3)

    function, x = getattr(torch.func, transform)(ours), torch.arange(4.0)
    if compiled:
        function = torch.compile(function, fullgraph=True, backend="aot_eager")
    expected = getattr(torch.func, transform)(lambda x: (x.cumsum(0) ** 3).sum())(x)
    assert_close(function(x), expected)


def test_opcheck(device):
    from torch.utils._python_dispatch import TorchDispatchMode

    calls = []

    class Record(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), options=None):
            if operator.namespace == "upsweep":
                calls.append((operator, arguments))
            return operator(*arguments, **(options or {}))

    def leaf(value):
        is_tensor = isinstance(value, torch.Tensor)
        return value.clone().requires_grad_(value.is_floating_point()) if is_tensor else value

    with Record():
        model(*inputs(device))
    assert len(calls) == 4
    for operator, arguments in calls:
        report = torch.library.opcheck(operator, tuple(map(leaf, arguments)))
        assert set(report.values()) == {"SUCCESS"}
