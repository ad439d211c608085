import pytest
from world import World


@pytest.fixture
def w():
    world = World()
    yield world
    world.close()
