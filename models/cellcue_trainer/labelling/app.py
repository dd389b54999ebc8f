"""The labelling page's routes."""

import io
from typing import Annotated, Any, Literal

import flask
from pydantic import BaseModel, ConfigDict, Field

from cellcue.io.tables import TableWriter
from cellcue.pages import render
from cellcue_trainer.labelling.cards import thumbnail
from cellcue_trainer.labelling.export import COLUMNS, label_rows
from cellcue_trainer.labelling.modes import Kind, Mode
from cellcue_trainer.labelling.project import MAX_CLASS_NAME_LENGTH
from cellcue_trainer.labelling.records import Place
from cellcue_trainer.labelling.routes import new_app, request_body
from cellcue_trainer.labelling.session import Session
from cellcue_trainer.labelling.summary import class_list, summarise
from cellcue_trainer.labelling.train_job import TrainJob

_RECENT_ANSWERS = 10

_Id = Annotated[int, Field(ge=1, lt=2**31)]


class _FromTab(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    tab: Annotated[str, Field(min_length=1, max_length=64)]
    mode: Mode = Mode()


class _AtPlace(_FromTab):
    place: Place


class _Answer(_AtPlace):
    reason: Kind | Literal["picked", "undone", "contested"]
    class_id: _Id | None
    seen_id: _Id | None = None


class _Named(_FromTab):
    name: str


class _Training(BaseModel):
    quick: bool


class _Merge(_FromTab):
    into: _Id


def make_app(session: Session, training: TrainJob) -> flask.Flask:
    app = new_app(__name__, training)
    project = session.project

    @app.get("/")
    def page() -> str:
        return render(
            "cellcue_trainer.labelling",
            "label.html",
            name=project.path.name,
            cell_count=len(session.pool),
            max_name_length=MAX_CLASS_NAME_LENGTH,
        )

    @app.get("/summary")
    def summary() -> Any:
        return summarise(session) | {"training": training.status()}

    @app.get("/labels.csv")
    def table() -> Any:
        text = io.StringIO(newline="")
        TableWriter(text, COLUMNS).write([COLUMNS, *label_rows(project, None)])
        file = io.BytesIO(text.getvalue().encode())
        return flask.send_file(file, as_attachment=True, download_name=f"{project.path.stem}.csv")

    @app.post("/train")
    def train() -> Any:
        training.start(request_body(_Training).quick)
        return {}

    _add_cell_routes(app, session)
    _add_class_routes(app, session)
    return app


def _reply(session: Session, tab: str, cell: dict[str, Any] | None) -> dict[str, Any]:
    """All that a tab shows of the project, so that it need remember nothing."""
    with session.project.transaction():
        recent = session.project.last_answered(tab, _RECENT_ANSWERS)
        return {
            "cell": cell,
            "classes": class_list(session.project.classes()),
            "recent": [{"place": mark.place, "class_id": mark.class_id} for mark in recent],
        }


def _add_cell_routes(app: flask.Flask, session: Session) -> None:
    @app.post("/cell")
    def current() -> Any:
        body = request_body(_FromTab)
        return _reply(session, body.tab, session.current(body.tab, body.mode))

    @app.post("/answer")
    def answer() -> Any:
        body = request_body(_Answer)
        cell = session.answer(
            body.tab, body.mode, body.place, body.reason, body.class_id, body.seen_id
        )
        return _reply(session, body.tab, cell)

    @app.post("/undo")
    def undo() -> Any:
        body = request_body(_FromTab)
        return _reply(session, body.tab, session.undo(body.tab, body.mode))

    @app.post("/revisit")
    def revisit() -> Any:
        body = request_body(_AtPlace)
        return _reply(session, body.tab, session.revisit(body.tab, body.mode, body.place))

    @app.get("/thumbnail")
    def picture() -> Any:
        query = flask.request.args
        place = Place(query["digest"], query.get("x", 0.0, float), query.get("y", 0.0, float))
        if (vignette := session.project.vignette(place)) is None:
            flask.abort(404)
        return flask.Response(thumbnail(vignette), mimetype="image/jpeg")


def _add_class_routes(app: flask.Flask, session: Session) -> None:
    project = session.project

    def reply(body: _FromTab) -> Any:
        return _reply(session, body.tab, session.current(body.tab, body.mode))

    @app.post("/classes")
    def add() -> Any:
        body = request_body(_Named)
        project.add_class(body.name)
        return reply(body)

    @app.post("/classes/<int(max=2147483647):class_id>/<any(rename, merge, split):change>")
    def edit(class_id: int, change: str) -> Any:
        body = request_body(_FromTab)
        if change == "rename":
            project.rename_class(class_id, request_body(_Named).name)
        elif change == "merge":
            project.merge_class(class_id, request_body(_Merge).into)
        else:
            project.split_class(class_id)
        session.rethink()
        return reply(body)
