"""The build-reservoir job."""

from reachback import store
from reachback.matrices import load_matrix
from reachback.reservoir.weights import draw_weights
from reachback.study.job import Job


def run(job: Job) -> None:
    settings = dict(job.settings)
    if "matrix" in job.inputs:
        settings["recurrence"] = load_matrix(job.inputs["matrix"], settings["units"])
    with store.open_file(job.inputs["corpus"], "corpus") as corpus:
        weights = draw_weights(**settings, alphabet=len(corpus.attrs["alphabet"]))
    with store.create(job.outputs["weights"], "weights", job.provenance) as file:
        weights.recurrence.write(file)
        file.attrs["radius"] = weights.radius
        file["input_codes"], file["bias"] = weights.input_codes, weights.bias
