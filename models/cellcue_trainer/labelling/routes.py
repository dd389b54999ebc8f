"""What the page's two modes share: refusals, the report and the checking of requests."""

from typing import Any, TypeVar

import flask
from pydantic import BaseModel

from cellcue.errors import CellcueError
from cellcue.io.toml import check
from cellcue_trainer.labelling.train_job import TrainJob

_MAX_REQUEST_BYTES = 16_384

_Body = TypeVar("_Body", bound=BaseModel)


def request_body(record: type[_Body]) -> _Body:
    return check(record, flask.request.get_json(), "The page's request")


def new_app(module: str, training: TrainJob) -> flask.Flask:
    """It serves the `static` folder beside `module`."""
    app = flask.Flask(module)
    app.config["MAX_CONTENT_LENGTH"] = _MAX_REQUEST_BYTES

    @app.errorhandler(CellcueError)
    def refuse(error: CellcueError) -> Any:
        return {"error": str(error)}, 400

    @app.get("/report")
    def report() -> Any:
        if (path := training.report()) is None:
            flask.abort(404, "There is no report yet: train a bundle first.")
        return flask.send_file(path, max_age=0)

    return app
