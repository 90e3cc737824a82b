"""What a seed decides about the day's tickets."""

import random
from dataclasses import dataclass

TENANTS = ("north", "south")

# Of every 200 tickets. The rest are approved.
FATES = {
    "corrected": 20,
    "cancelled": 10,
    "loops": 5,
    "over_budget": 5,
    "rejected": 10,
    "unanswered": 5,
    "waits_for_deploy": 10,
    "answered_twice": 4,
    "killed_after_bank": 4,
    "killed_after_mail": 2,
    "killed_mid_stream": 2,
    "frozen": 2,
}


@dataclass(frozen=True)
class Size:
    tickets: int = 200
    arrivals: float = 70
    """Seconds over which the tickets come in."""
    lease: float = 2
    outage: float = 25
    """Seconds with no server at all. A caller's patience is 20."""
    no_fraud: float = 60
    cluster_faults: bool = True
    slow_calls: int = 20


SIZES = {
    "full": Size(),
    "short": Size(tickets=60, arrivals=40, no_fraud=20, slow_calls=6),
    # With the servers left alone, no outage can excuse a call that starts twice.
    "workers": Size(tickets=40, arrivals=15, outage=0, no_fraud=5, cluster_faults=False),
}


@dataclass(frozen=True)
class Ticket:
    tenant: str
    thread: str
    order: str
    """Unique in the day, so it shows wherever it does not belong."""
    fate: str
    arrives: float
    cents: int
    shipped: bool
    large: bool
    slow: bool
    drafts: int
    stage: str
    """The agent at whose turn it is corrected or cancelled."""
    budget: dict


def tickets_of(seed, size):
    rng = random.Random(seed)
    fates = [f for f, n in FATES.items() for _ in range(max(1, n * size.tickets // 200))]
    fates += ["approved"] * (size.tickets - len(fates))
    rng.shuffle(fates)
    large, slow = (
        rng.sample(range(size.tickets), count) for count in (size.tickets // 20, size.slow_calls)
    )
    tickets = []
    for number, fate in enumerate(fates):
        tenant = TENANTS[number % 2]
        stages = ["triage", "supervisor", "policy", "writer", "critic"]
        budgets = [{"model_calls": 6}, {"tool_calls": 3}]
        early = 0.1 if fate == "waits_for_deploy" else 1
        tickets.append(
            Ticket(
                tenant=tenant,
                # Both tenants use the same ids, which would be tokens and wildcards if not encoded.
                thread=f"ticket.{number // 2}" + ".*" * (number // 2 % 2),
                order=f"ORD-{tenant}-{number:03}",
                fate=fate,
                arrives=rng.uniform(0, size.arrivals * early),
                cents=rng.randrange(100, 50_000),
                shipped=rng.random() < 0.6,
                large=number in large,
                slow=number in slow,
                drafts=rng.choice([1, 1, 2]),
                stage=rng.choice([*stages, "bank"] if fate == "cancelled" else stages),
                budget=rng.choice(budgets) if fate == "over_budget" else {},
            )
        )
    return tickets
