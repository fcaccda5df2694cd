import pytest
import torch

from torch_nary import DivergenceError
from torch_nary.ops import rank

NOTHING = torch.empty(2, 0, dtype=torch.long)
both_paths = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])


@both_paths
def test_ties_take_their_mean_rank(dtype):
    scores = torch.tensor([[5, 3, 3, 3, 1], [0, 1, 2, 3, 4], [7, 7, 7, 7, 7]], dtype=dtype)
    answer = torch.tensor([2, 0, 4])
    assert rank(scores, answer, NOTHING).tolist() == [3, 5, 3]
    assert rank(scores, answer, torch.tensor([[0, 0, 1], [0, 1, 4]])).tolist() == [1.5, 4, 3]


@both_paths
@pytest.mark.parametrize("column", [0, 37, 99])
def test_nan_is_an_error(dtype, column):
    scores = torch.randn(3, 100, dtype=dtype)
    scores[1, column] = torch.nan
    with pytest.raises(DivergenceError, match="NaN"):
        rank(scores, torch.zeros(3, dtype=torch.long), NOTHING)
