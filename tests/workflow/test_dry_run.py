from tests.workflow.harness import LEAST, Project


def test_a_large_dry_run_counts_its_jobs_and_lists_them_on_request(tmp_path):
    project = Project(tmp_path, LEAST)
    assert project.run("-n").output.count("\nrule determinism:") == 1

    project.configure(LEAST | {"seeds": list(range(700))})
    counted, listed = project.run("-n"), project.run("-n", "-p")
    assert counted.jobs == listed.jobs
    assert counted.jobs["determinism"] == listed.output.count("\nrule determinism:") == 700
    assert "rule determinism:" not in counted.output
    assert counted.output.count("too many to list") == 1

    few = project.run("-n", "--until", "encode_corpus")
    assert "rule encode_corpus:" in few.output
