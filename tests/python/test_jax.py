"""JAX's transformations, and its 32-bit default."""

import numpy as np
import pytest

import upsweep
from processes import run_python

jax = pytest.importorskip("jax")
jnp = jax.numpy


def test_jit_lowers_to_one_custom_call(jax_kind):
    function = jax.jit(lambda x, offsets: upsweep.cumsum(x, offsets=offsets, reverse=True))
    arguments = jax_kind.put(np.ones(4)), jax_kind.put(np.array([0, 1, 4]))
    assert function.lower(*arguments).as_text().count("custom_call @upsweep") == 1
    assert function(*arguments).tolist() == [1, 3, 2, 1]


def test_inside_control_flow(jax_kind):
    def step(_, x):
        return upsweep.cumsum(x)

    assert jax.lax.fori_loop(0, 2, step, jax_kind.put(np.ones(3))).tolist() == [1, 3, 6]


def test_a_temporary_comes_from_xla(jax_kind):
    x = jax_kind.put(np.full(100_000, 1.5, np.float32))
    assert upsweep.cumsum(x, dtype=jnp.int32)[-1] == 100_000


def test_without_64_bit_types(jax_kind):
    with jax.enable_x64(False):
        assert upsweep.sum(jnp.ones(3, bool)).dtype == jnp.int32
        assert upsweep.cumsum(jnp.ones(2), offsets=[0, 1, 2]).tolist() == [1, 1]
        # Python's scalars still enter in float64.
        for initial in (2.0**24 + 1, np.array(2.0**24 + 1)):
            assert upsweep.cumsum(jnp.ones(1), initial=initial).tolist() == [2**24 + 2]
        with pytest.warns(UserWarning, match="float64"):
            assert upsweep.sum(jnp.ones(1), dtype=jnp.float64).dtype == jnp.float32


def test_a_traced_python_scalar_does_not_widen_a_recurrence():
    result = jax.jit(upsweep.linear_scan)(0.99, jnp.ones(1000, jnp.bfloat16))
    assert result.dtype == jnp.bfloat16
    assert result[-1] == 100


def test_subnormals_are_kept_though_xla_flushes_them():
    # In a process of its own, so that it is XLA's call which starts the threads.
    script = """
        import jax, numpy, upsweep
        x = numpy.ones(2**20, "int32").view("float32")
        for array in (jax.device_put(x, jax.devices("cpu")[0]), x):
            sums = numpy.asarray(upsweep.cumsum(array)).view("int32")
            print((sums == numpy.arange(1, 2**20 + 1)).all())
    """
    assert run_python(script).stdout == "True\nTrue\n"


def test_an_integer_result_has_no_gradient():
    def function(x):
        return upsweep.sum(x * upsweep.cumsum(x, dtype=jnp.int32))

    assert jax.grad(function)(jnp.ones(3)).tolist() == [1, 2, 3]


def test_a_traced_option_beside_numpy_data():
    x = np.ones(3, np.float32)
    assert jax.grad(lambda h: upsweep.linear_scan(0.5, x, initial=h)[-1])(1.0) == 0.125
    totals = jax.jit(lambda offsets: upsweep.sum(x, offsets=offsets))(jnp.array([0, 1, 3]))
    assert totals.tolist() == [1, 2]


def test_gradients_under_strict_promotion():
    def function(x):
        return upsweep.linear_scan(x, upsweep.cumsum(x, dtype=jnp.float32))[-1]

    x = jnp.ones(3, jnp.bfloat16)
    with jax.numpy_dtype_promotion("strict"):
        assert jax.grad(function)(x).tolist() == [3, 3, 4]


def test_explicit_sharding_is_kept_and_differentiated():
    script = """
        import jax, jax.numpy as jnp, upsweep
        from jax.sharding import AxisType, PartitionSpec as P
        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_num_cpu_devices", 2)
        whole = jnp.arange(8.0).reshape(4, 2) / 8
        for function, spec in [
            (lambda x: upsweep.cumsum(x, 0, initial=x.sum(0)), P("rows", None)),
            (lambda x: upsweep.cumsum(x, 0, include_initial=True), P(None, None)),
            (lambda x: upsweep.sum(x, 1), P("rows")),
            (lambda x: upsweep.sum(x, 0, offsets=[0, 1, 3, 4]), P(None, None)),
            (lambda x: upsweep.add(x, 1), P("rows", None)),
            (lambda x: upsweep.linear_scan(x, x.sum(0), 1), P("rows", None)),
        ]:
            gradient = jax.grad(lambda x: jnp.sin(function(x)).sum())
            expected = gradient(whole).tolist()
            with jax.set_mesh(jax.make_mesh((2,), ("rows",), (AxisType.Explicit,))):
                x = jax.device_put(whole, P("rows"))
                same = jnp.allclose(gradient(x), jnp.array(expected))
                print(jax.typeof(function(x)).sharding.spec == spec and same)
    """
    assert run_python(script).stdout == "True\n" * 6


def test_with_jit_disabled():
    with jax.disable_jit():
        assert upsweep.cumsum(jnp.ones(3)).tolist() == [1, 2, 3]


def test_export_with_a_symbolic_batch():
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("rows, 2"), jnp.float32)
    unchecked = [jax.export.DisabledSafetyCheck.custom_call("upsweep")]
    function = jax.jit(lambda x: upsweep.cumsum(x, 0, include_initial=True))
    exported = jax.export.export(function, disabled_checks=unchecked)(shape)
    assert exported.call(jnp.ones((2, 2), jnp.float32))[:, 0].tolist() == [0, 1, 2]


def test_traced_bad_offsets_raise_on_the_cpu():
    function = jax.jit(lambda x, offsets: upsweep.cumsum(x, offsets=offsets))
    with (
        jax.default_device(jax.devices("cpu")[0]),
        pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=r"offsets\[1\] is 5"),
    ):
        function(jnp.ones(3), jnp.array([0, 5])).block_until_ready()


def test_sharded_arrays():
    script = """
        import jax, jax.numpy as jnp, upsweep
        from jax.sharding import AxisType, NamedSharding, PartitionSpec as P
        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_num_cpu_devices", 2)
        for kind in (AxisType.Auto, AxisType.Explicit):
            mesh = jax.make_mesh((2,), ("rows",), (kind,))
            x = jax.device_put(jnp.ones((2, 3)), NamedSharding(mesh, P("rows")))
            assert upsweep.cumsum(x, 0).tolist() == [[1, 1, 1], [2, 2, 2]]

        mesh = jax.make_mesh((2,), ("rows",), (AxisType.Auto,))
        @jax.shard_map(mesh=mesh, in_specs=(P(), P("rows")), out_specs=P("rows"))
        def layer(a, x):
            return upsweep.linear_scan(a, x, 1)
        a, x = jnp.full(3, 0.5), jnp.ones((2, 3))
        found = jax.grad(lambda a: layer(a, x).sum())(a)
        expected = jax.grad(lambda a: upsweep.linear_scan(a, x, 1).sum())(a)
        print(found.tolist() == expected.tolist())
    """
    assert run_python(script).stdout == "True\n"
