"""`skilltrial nightly`."""

import os
import sys
from contextlib import nullcontext
from typing import Annotated

from cyclopts import Parameter
from skilltrial.errors import InputError

from .options import Delivery, DeliveryOptions, Request, RequestOptions


def nightly(
    *targets: str,
    cron: str | None = None,
    port: int = 4200,
    accept: Annotated[bool, Parameter(negative=())] = False,
    request: RequestOptions | None = None,
    delivery: DeliveryOptions | None = None,
) -> int:
    """Run with new fixtures, and compare each cell with its own earlier nights.

    Parameters
    ----------
    targets
        Skill folders or folders of skills. The default is the current folder.
    cron
        Serve a Prefect deployment on this schedule, in UTC, instead of running once.
    port
        Where the Prefect server and UI listen, unless PREFECT_API_URL names a server (4200).
    accept
        Run nothing, and take the present level of dropped or changed cells as their new reference.
    """
    from ..flows.nightly.mishaps import mishaps_reported
    from ..flows.nightly.planning import draft_night, tonight
    from ..flows.prefect_server import prefect_api
    from .launch import finish, launch

    request, delivery = request or Request(), delivery or Delivery()
    if accept and (cron or delivery.dry_run):
        raise InputError("--accept changes references now, and runs nothing. Leave out --cron and --dry-run.")
    if accept:
        return _accept(list(targets), request)
    if delivery.dry_run:
        return launch(draft_night(list(targets), request), delivery)
    if cron:
        return _serve(cron, port, list(targets), request, delivery)
    with mishaps_reported(request):
        draft = draft_night(list(targets), request)
        # Prefect must know its server before an alert imports it.
        with nullcontext() if delivery.direct else prefect_api(), tonight(draft) as run:
            return finish(request.store, run.id, delivery)


def _accept(targets: list[str], request: Request) -> int:
    from ..harness.nightly.verdict import accept
    from ..harness.planning import draft_matrix
    from ..harness.store import Store
    from ..harness.store.nightly import nightly_cells

    with Store(request.store) as store:
        cells = nightly_cells(store)
        if targets or request.case:
            named = draft_matrix(targets, request).cells
            cases = {(cell.axes["skill"], cell.axes["case"]) for cell in named}
            cells = [axes for axes in cells if (axes["skill"], axes["case"]) in cases]
        accepted = accept(store, [axes for axes in cells if axes["model"] in (request.model or [axes["model"]])])
    print(f"Cells with a new reference: {accepted:,}. Each is judged against it from the next night on.")
    return 0


def _serve(cron: str, port: int, targets: list[str], request: Request, delivery: Delivery) -> int:
    from ..flows.nightly.mishaps import mishaps_reported
    from ..flows.nightly.planning import draft_night
    from ..flows.prefect_server import LastingServer, prefect_api
    from ..harness.store import Store

    if delivery.direct or delivery.json or request.seed is not None:
        raise InputError(
            "--cron serves a Prefect deployment that draws a seed each night. Leave out --direct, --json and --seed."
        )
    with Store(request.store, create=True):
        server = LastingServer(request.store.absolute() / "prefect", port)
    where = (
        ""
        if os.environ.get("PREFECT_API_URL")
        else f" UI: http://127.0.0.1:{port} (password in {server.password_file})."
    )
    with prefect_api(server):
        draft_night(targets, request)  # bad input shows now, and not at three in the morning
        from ..flows.nightly.deployment import check_cron, serve

        check_cron(cron)
        print(f"Serving nights at {cron} (UTC) until interrupted.{where}", file=sys.stderr)
        with mishaps_reported(request):
            serve(cron, targets, request, delivery.dask)
    return 0
