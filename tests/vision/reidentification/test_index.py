import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.support.stack_scenes import covered, shrunk, signature_of, turned

from millsight.simulator.stacks import draw_stack
from millsight.vision.reidentification.index import StackIndex, _votes, index_entry, warm_up


@pytest.fixture(scope="module")
def signatures(stacks):
    return [signature_of(scene) for scene in stacks]


def index_of(signatures):
    index = StackIndex()
    for number, signature in enumerate(signatures):
        index.add(str(number), index_entry(signature))
    return index


def keys(found):
    return [key for key, _ in found]


def test_a_stack_is_found_however_it_is_pictured(stacks, signatures):
    index, scene = index_of(signatures), stacks[3]
    for again in (scene.tilted(20), turned(shrunk(scene, 0.7), 3), covered(scene, 0, 230)):
        assert keys(index.find(signature_of(again))) == ["3"]
    assert index.find(signatures[3], skip=lambda key: key == "3") == []


def test_a_large_face_has_a_small_entry_and_is_found_from_half_of_it(signatures):
    scene = draw_stack(7, 130, (24, 44))
    half = scene.window(0, 0, scene.picture.shape[1] // 2, scene.picture.shape[0])
    whole = signature_of(scene)
    assert len(index_entry(whole)) < 4400
    ((key, found),) = index_of([*signatures, whole]).find(signature_of(half))
    assert key == "6"
    assert all(half.ends[one].number == other for one, other in found.pairs)
    assert (found.share_of_one, found.share_of_other) == pytest.approx((1, 0.5), abs=0.15)


def test_a_few_ends_are_neither_kept_nor_found(signatures):
    few = signatures[0].select(np.arange(5))
    assert len(index_of([few])) == 0
    assert index_of(signatures).find(few) == StackIndex().find(signatures[0]) == []


@given(st.lists(st.tuples(st.sampled_from("abcde"), st.none() | st.integers(0, 2)), max_size=25))
def test_adding_replacing_and_removing_in_any_order(signatures, steps):
    index, model = StackIndex(), {}
    for key, stack in steps:
        if stack is None:
            index.remove(key)
            model.pop(key, None)
        else:
            index.add(key, index_entry(signatures[stack]))
            model[key] = stack
    assert len(index) == len(model)
    assert keys(index.find(signatures[1])) == sorted(key for key in model if model[key] == 1)


def test_warming_up_compiles_the_search_that_real_faces_need(signatures):
    warm_up()
    compiled = list(_votes.signatures)
    index_of(signatures).find(signatures[0])
    assert len(compiled) == 1
    assert _votes.signatures == compiled
