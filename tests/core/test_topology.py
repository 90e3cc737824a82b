from handloom import Agent, MaxMessages, RoundRobin, TextMention


def test_a_stop_condition_that_has_been_used_can_still_be_compared():
    one, other = (
        RoundRobin("pair", [Agent("a", "gpt-6-luna")], stop=TextMention("OK") | MaxMessages(3))
        for _ in range(2)
    )
    assert len(one.spec().stop.leaves) == 2
    assert one.spec() == other.spec()
