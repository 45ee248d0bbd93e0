import pytest
import torch

from artstvg_cli.query import lexicon
from artstvg_cli.search.who.relations import RelationConfig, Relations

TALL, SHORT, HIS_HEAD, VAN = range(4)
BOXES = [(0.1, 0.2, 0.2, 0.9), (0.5, 0.3, 0.58, 0.7), (0.12, 0.2, 0.18, 0.3), (0.6, 0.2, 0.99, 0.8)]
RIVALS = Relations(torch.tensor([BOXES]), torch.ones(1, 4).bool(), RelationConfig())
FIT = torch.tensor([[2.0, 1.5, 1.0, -6.0]])  # to "a man"
MEANT = {"left": TALL, "tall": TALL, "big": TALL, "near": TALL, "bottom": TALL}


@pytest.mark.parametrize("rank", sorted({*lexicon.RANK_OF.values()} - {"top"}))
def test_a_rank_chooses_between_the_men_whatever_the_van_does(rank):
    lost = RIVALS.outdone(RIVALS.rank_key(rank), FIT.index_fill(1, torch.tensor(HIS_HEAD), -6))[0]
    meant = MEANT.get(rank, SHORT)
    assert lost[meant] < 0.01 and lost[TALL + SHORT - meant] > 0.8


def test_a_part_is_no_rival_of_its_owner():
    alone = FIT.index_fill(1, torch.tensor(SHORT), -6)
    assert RIVALS.outdone(RIVALS.rank_key("top"), alone)[0, TALL] < 0.01


def test_the_one_beside_the_other_thing_wins_only_if_that_is_there():
    there, missing = torch.tensor([[-8.0, -8, -8, 0]]), torch.full((1, 4), -8.0)
    lost = RIVALS.outdone(2 * RIVALS.beside(there), FIT)[0]
    assert lost[SHORT] < 0.01 and lost[TALL] > 0.8
    assert RIVALS.outdone(2 * RIVALS.beside(missing), FIT).max() < 0.01


def test_only_a_box_within_another_can_be_behind_its_owner():
    assert RIVALS.behind_owner(FIT)[0].tolist() == [0, 0, 1, 0]
