"""Open flows: their steps and failed members, and retrying or cancelling them."""

from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from pyresque.display import counted
from pyresque.web.context import RequestContext
from pyresque.web.paging import Page
from pyresque.web.rendering import as_json, page, refusal, report


def listing(context: RequestContext) -> Response:
    paging = Page.asked(context, context.admin.flows.count())
    flows = context.admin.flows.latest(paging.size, paging.offset)
    if context.wants_json:
        return as_json({"total": paging.total, "flows": flows})
    return page(context, "flows", flows=flows, paging=paging)


def detail(context: RequestContext) -> Response:
    found = context.admin.flows.show(name := context.required("id").strip())
    if context.wants_json:
        if found is None:
            raise HTTPException(404, "No open flow has this id.")
        return as_json(found)
    # Once the flow has ended, only its token finds it. But that names only its newest flow.
    by_token = found and found.flow.token != name and context.admin.flows.get(found.flow.token)
    if found and by_token and by_token.id == found.flow.id:
        return RedirectResponse(context.url("/flow", id=found.flow.token), 303)
    ended = None if found or not name else context.admin.show(name)
    return page(context, "flow", id=name, detail=found, ended=ended)


def retry(context: RequestContext) -> Response:
    flow_id = context.required("id")
    if count := context.admin.flows.retry(flow_id, include_cancelled=context.flag("cancelled")):
        return report(f"Retried {counted(count, 'job')}.", count)
    return refusal("No open flow with this id has a failed job to retry.")


def cancel(context: RequestContext) -> Response:
    if context.admin.flows.cancel(context.required("id")):
        return report("Cancelled the flow.")
    return refusal("No open flow has this id. It may have ended already.")
