import pytest

from tests.workflow.harness import LEAST, TINY, Project


@pytest.fixture(scope="session")
def whole(tmp_path_factory):
    """The whole DAG, run once on one core. Tests that change anything take `finished`."""
    project = Project(tmp_path_factory.mktemp("whole"), TINY)
    project.first_run = project.run()
    return project


@pytest.fixture
def finished(whole, tmp_path):
    return whole.copy_to(tmp_path)


@pytest.fixture(scope="session")
def least_tables(tmp_path_factory):
    """The tables of an undisturbed run of the least study."""
    project = Project(tmp_path_factory.mktemp("least"), LEAST)
    project.run("tables")
    return project.tables()
