"""The scripted provider. It judges `handloom.models`, so it shares no code with it.

A request is read (`wire`), checked (`rules`), answered (`script`), given ids and usage (`reply`),
written (`wire`) and paced (`delivery`).
"""
