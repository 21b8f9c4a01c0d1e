"""Everything about a tensor that its memory does not show."""

import pytest

import upsweep

torch = pytest.importorskip("torch")


@pytest.fixture
def x(device):
    return torch.arange(1.0, 5.0, device=device)


def test_requires_grad(x):
    upsweep.cumsum(x.requires_grad_()).sum().backward()
    assert x.grad.tolist() == [4, 3, 2, 1]
    with torch.no_grad():
        assert not upsweep.cumsum(torch.nn.Parameter(x)).requires_grad


def test_forward_mode_tangent(x):
    forward_ad = torch.autograd.forward_ad
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, torch.ones_like(x))
        assert forward_ad.unpack_dual(upsweep.cumsum(dual)).tangent.tolist() == [1, 2, 3, 4]
        assert forward_ad.unpack_dual(upsweep.cumsum(dual, dtype=torch.int64)).tangent is None
        upsweep.cumsum(x, out=dual)
        assert not forward_ad.unpack_dual(dual).tangent.any()


def test_lazy_negation_and_conjugation(x):
    conjugated = torch.complex(x, x).conj()
    negated = conjugated.imag
    assert negated.is_neg()
    assert upsweep.cumsum(negated).tolist() == [-1, -3, -6, -10]
    assert upsweep.sum(conjugated).item() == 10 - 10j
    assert upsweep.cumsum(x, initial=negated[0])[0] == 0
    assert upsweep.cumsum(x, out=negated).tolist() == [1, 3, 6, 10]
    assert upsweep.add(x, 1j, out=conjugated)[0].item() == 1 + 1j


def test_efficient_zeros(x):
    assert upsweep.add(x, torch._efficientzerotensor(4, device=x.device)).tolist() == x.tolist()


def test_out_bumps_the_version_counter(x):
    result = x.requires_grad_().exp()
    with torch.no_grad():
        upsweep.cumsum(result, out=result)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_out_carries_the_gradient(x):
    out = torch.empty_like(x)
    upsweep.cumsum(x.requires_grad_(), out=out).sum().backward()
    assert x.grad.tolist() == [4, 3, 2, 1]
    with pytest.raises(ValueError, match="out is a leaf"):
        upsweep.cumsum(x, out=x)


def test_results_are_ordinary_tensors(x):
    assert upsweep.cumsum(x).resize_(1000)[:4].tolist() == [1, 3, 6, 10]
    upsweep.cumsum(x.requires_grad_()).mul_(2).sum().backward()
    assert x.grad.tolist() == [8, 6, 4, 2]
    with torch.inference_mode():
        result = upsweep.cumsum(x)
        assert result.is_inference()
        assert upsweep.add(result, 1, out=result).tolist() == [2, 4, 7, 11]


def test_a_default_device_does_not_move_the_result(x):
    with torch.device("meta"):
        assert upsweep.cumsum(x).tolist() == [1, 3, 6, 10]


@pytest.mark.parametrize("requires_grad", [False, True])
def test_autocast_widens_as_it_does_for_torch(x, requires_grad):
    x = x.bfloat16().requires_grad_(requires_grad)
    with torch.autocast(x.device.type, torch.bfloat16):
        assert upsweep.cumsum(x).dtype == x.cumsum(0).dtype
        assert upsweep.sum(x).dtype == x.sum().dtype


def test_subclasses_are_kept():
    class Tagged(torch.Tensor):
        pass

    result = upsweep.cumsum(torch.ones(2).as_subclass(Tagged))
    assert type(result) is Tagged
    assert result.tolist() == [1, 2]


def test_lists_and_numpy_beside_a_cpu_tensor():
    numpy = pytest.importorskip("numpy")
    result = upsweep.cumsum(torch.ones(3), offsets=[0, 1, 3], initial=numpy.array([10.0, 20.0]))
    assert result.tolist() == [11, 21, 22]
    assert upsweep.add(numpy.float64(1), torch.ones(1)).dtype == torch.float32


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("convert", "message"),
    [
        (lambda x: x.to_sparse(), "sparse"),
        (lambda x: x.to_sparse_csr(), "sparse"),
        (lambda x: torch.quantize_per_tensor(x, 0.5, 0, torch.qint8), "quantized"),
        (lambda x: torch.nested.nested_tensor(list(x)), "nested"),
        (lambda x: torch.nested.nested_tensor(list(x), layout=torch.jagged), "nested"),
        (lambda x: torch.masked.masked_tensor(x, x > 0), "MaskedTensor"),
        (lambda x: x.to(torch.float8_e4m3fn), "float8"),
    ],
)
def test_tensors_that_mean_more_are_refused(convert, message):
    with pytest.raises(TypeError, match=message):
        upsweep.sum(convert(torch.eye(2)))


def test_a_meta_tensor_beside_a_real_one_is_refused():
    with pytest.raises(ValueError, match="one device"):
        upsweep.add(torch.ones(2), torch.ones(2, device="meta"))


@pytest.mark.gpu
def test_temporaries_come_from_torch():
    x = torch.ones(2**20, device="cuda")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    upsweep.cumsum(x[:-1], out=x[1:])
    assert torch.cuda.max_memory_allocated() >= before + x[1:].nbytes
    assert torch.cuda.memory_allocated() <= before
    assert x[-1] == 2**20 - 1
