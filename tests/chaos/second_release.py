"""The refund desk as it is deployed in the course of the day: a survey now follows the payment."""

import refund_desk as desk

from handloom import Budget, Graph, node


@node
def survey(ctx):
    return "How did we do?"


team = (
    Graph(
        "refunds",
        [desk.triage, desk.supervisor, desk.writer, desk.critic, desk.payments, survey],
        budget=Budget(model_calls=80, tool_calls=30),
    )
    .edge(desk.supervisor, desk.writer)
    .edge(desk.writer, desk.critic)
    .route(desk.critic, desk.reviewed, [desk.writer, desk.payments])
    .edge(desk.payments, survey)
)
