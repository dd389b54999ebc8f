"""The event page's routes."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import flask
from pydantic import BaseModel, ConfigDict

from cellcue.errors import CellcueError
from cellcue.pages import render
from cellcue.pages.web import Page, serve_page
from cellcue_trainer.labelling.events import pictures
from cellcue_trainer.labelling.events.opening import Material
from cellcue_trainer.labelling.events.session import EventSession
from cellcue_trainer.labelling.routes import new_app, request_body
from cellcue_trainer.labelling.train_job import TrainJob
from cellcue_trainer.teaching.material import Movie


class _Place(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    seq: int
    x_px: float
    y_px: float


class _Mark(_Place):
    movie: int


class _Answer(_Place):
    key: int
    kind: Literal["yes", "no", "unsure"]


class _Removal(BaseModel):
    id: int


@contextlib.contextmanager
def serve_events(material: Material, host: str = "127.0.0.1", port: int = 0) -> Iterator[Page]:
    store = material.store
    with (
        EventSession(material) as session,
        TrainJob(store.project.path, store.event) as training,
        serve_page(_make_app(session, training), host, port) as page,
    ):
        yield page


def _make_app(session: EventSession, training: TrainJob) -> flask.Flask:
    app = new_app(__name__, training)

    @app.get("/")
    def page() -> str:
        several = len({movie.source for movie in session.movies}) > 1
        return render(
            __package__,
            "events.html",
            name=session.store.project.path.name,
            event=session.store.event,
            movies=[_described(movie, several) for movie in session.movies],
            loop_now=pictures.LOOP_TICKS.index(0),
        )

    @app.get("/state")
    def state() -> Any:
        return session.state() | {"training": training.status()}

    @app.post("/mark")
    def mark() -> Any:
        body = request_body(_Mark)
        session.mark(body.movie, body.seq, body.x_px, body.y_px)
        return state()

    @app.post("/answer")
    def answer() -> Any:
        body = request_body(_Answer)
        session.answer(body.key, (body.seq, body.x_px, body.y_px), body.kind)
        return state()

    @app.post("/remove")
    def remove() -> Any:
        session.remove(request_body(_Removal).id)
        return state()

    @app.post("/undo")
    def undo() -> Any:
        session.undo()
        return state()

    @app.post("/train")
    def train() -> Any:
        training.start()
        return state()

    @app.get("/frame/<int:movie>/<int:seq>/<int:channel>")
    def frame(movie: int, seq: int, channel: int) -> Any:
        picture = pictures.frame_picture(session.movie(movie), seq, channel)
        return flask.Response(picture, mimetype="image/jpeg")

    @app.get("/loop/<int:key>/<int:channel>")
    def loop(key: int, channel: int) -> Any:
        question, learnt = session.question(key), session.questioner
        if question.clip:
            picture = pictures.clip_loop(question.clip.levels, channel)
        elif learnt.diameter_px:
            movie = next(filter(question.is_in, session.movies))
            scale = learnt.diameter_px, learnt.interval_s
            picture = pictures.movie_loop(movie, question, channel, *scale)
        else:
            raise CellcueError("There is no such question yet.")
        return flask.Response(picture, mimetype="image/jpeg")

    return app


def _described(movie: Movie, with_source: bool) -> dict[str, Any]:
    frame = movie.first_frame()
    channel_count, height, width = frame.planes.shape
    return {
        "name": f"{Path(movie.source).name}: {movie.position}" if with_source else movie.position,
        "length": len(movie),
        "width": width,
        "height": height,
        "channels": frame.channels or [str(number + 1) for number in range(channel_count)],
    }
