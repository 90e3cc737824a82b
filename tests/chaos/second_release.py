"""The refund desk as it is deployed in the course of the day: a survey now follows the payment."""

from first_release import refunds

from handloom import node


@node
def survey(ctx):
    return "How did we do?"


team = refunds(survey)
