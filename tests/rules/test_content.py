import pytest

from freshgate.rules.content import is_personal, is_refusal


@pytest.mark.parametrize(
    "answer",
    [
        "I do not know.",
        "Thanks for asking! Great question. Sadly I don’t have enough information to say. Anything else?",
        "I'm sorry, but I can't assist with that.",
        "The provided context does not mention gift cards.",
        "That isn't covered in the documentation.",
        "**I couldn't find** anything on that.",
        "Could you clarify which plan you mean?",
        "Je ne sais pas.",
    ],
)
def test_declining_or_not_knowing_is_a_refusal(answer):
    assert is_refusal(answer)


@pytest.mark.parametrize(
    "answer",
    [
        "We can't refund gift cards.",
        "No.",
        "Sorry, sale items cannot be returned.",
        "If you don't know your username, use your email address.",
        'Press "I don\'t know my password" on the sign-in page.',
        "I can't stress this enough: keep the receipt.",
        "The warranty does not cover water damage.",
        "No information is shared with advertisers.",
    ],
)
def test_a_negative_answer_is_not_a_refusal(answer):
    assert not is_refusal(answer)


@pytest.mark.parametrize(
    "answer",
    [
        "Your balance is $41.20.",
        "Your current balance is **£3**.",
        "Your order shipped today.",
        "Hi Maria,\n\nReturns are free.",
        "Thanks for waiting, Mr Okafor. Returns are free.",
        "Your ticket number is 48213.",
        "You have 12 days left.",
        "I've cancelled your subscription.",
        "You're on the Starter plan.",
        "We are currently experiencing an outage.",
        "After checking, I can see that your card is frozen.",
    ],
)
def test_the_callers_state_or_the_moment_is_personal(answer):
    assert is_personal(answer, ["Returns are free."])


@pytest.mark.parametrize(
    "answer",
    [
        "Hi there! Your balance is shown on the home screen.",
        "Once your order has shipped, we email a link.",
        "If your balance is $0, the card is declined.",
        "Your refund will arrive within 5 days.",
        "Your manager approves it.",
        "Sure, Settings has that option.",
    ],
)
def test_what_holds_for_every_caller_is_not_personal(answer):
    assert not is_personal(answer, [])


def test_a_statement_that_the_sources_make_is_not_personal():
    assert not is_personal("Your starting balance is $10.", ["Your starting\nbalance is $10, on us."])
    assert is_personal("Your starting balance is $10.", ["Your starting balance is $100."])
