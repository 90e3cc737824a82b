"""The refund desk as the day begins. Payments are another app's, which `payments.py` serves."""

import refund_desk as desk

from handloom import Budget, Graph, Remote


def refunds(*afterwards):
    payments = Remote("payments")
    graph = (
        Graph(
            "refunds",
            [desk.triage, desk.supervisor, desk.writer, desk.critic, payments, *afterwards],
            budget=Budget(model_calls=80, tool_calls=30),
        )
        .edge(desk.supervisor, desk.writer)
        .edge(desk.writer, desk.critic)
        .route(desk.critic, desk.reviewed, [desk.writer, payments])
    )
    for member in afterwards:
        graph = graph.edge(payments, member)
    return graph


team = refunds()
