"""The gradient of an embedding is summed in a fixed order, on our kernels."""

import pytest

from tensorcore.tests.support.torch_compile import (  # noqa: F401
    Compiled,
    fresh_compiler,
    left_nodes,
    torch,
)


@pytest.mark.parametrize(
    ("shape", "table", "padding", "dynamic"),
    [
        ((3, 17), (11, 24), None, False),
        ((50,), (7, 1), 2, False),
        ((3, 17), (11, 24), 0, True),
        ((4, 3), (1, 8), None, False),
    ],
)
def test_repeated_tokens_add_up(left_nodes, shape, table, padding, dynamic):  # noqa: F811
    def embed(weights, tokens):
        return torch.nn.functional.embedding(tokens, weights, padding)

    weights = torch.randn(table, requires_grad=True)
    tokens = torch.randint(table[0], shape)
    gradient = torch.randint(-8, 8, (*shape, table[1])).float()
    got, expected = (
        torch.autograd.grad(run(weights, tokens), weights, gradient)[0]
        for run in (Compiled(embed, dynamic=dynamic), embed)
    )
    assert torch.equal(got, expected)
    assert not any("index_put" in line for line in left_nodes)
