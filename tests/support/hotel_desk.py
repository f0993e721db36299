"""A made-up hotel's help desk, whose model writes each reply for its own question, from a part of the topic."""

import json
import random
import re

from tests.support.library_desk import FRAMES, Asked
from tests.support.scripted_model import prompt_text

TOPICS = {
    "parking": (
        ("park my car", "find a parking space", "leave my vehicle overnight", "use the garage", "get a parking spot"),
        (
            "Cars go in the underground garage beneath the east wing.",
            "Garage parking costs $18 a night.",
            "Show your room key at the garage barrier.",
        ),
    ),
    "laundry": (
        ("get my clothes washed", "use the laundry", "have a shirt cleaned", "do my washing", "get my suit pressed"),
        (
            "Hang the linen bag of clothes on your door handle.",
            "Laundry comes back washed and folded within 24 hours.",
            "Tick each garment on the laundry slip.",
        ),
    ),
    "breakfast": (
        ("get breakfast", "eat in the morning", "have breakfast here", "order a morning meal", "join the breakfast"),
        (
            "Breakfast is a buffet in the garden restaurant.",
            "The breakfast buffet opens at 7 am.",
            "Give the restaurant host your surname for a table.",
        ),
    ),
    "shuttle": (
        ("get to the airport", "take the shuttle", "catch my flight", "ride the airport bus", "reach the terminal"),
        (
            "The airport shuttle leaves from the front porch.",
            "A shuttle departs every 40 minutes.",
            "Reserve a shuttle seat with the concierge.",
        ),
    ),
}
_OPENINGS = ("", "Happy to help! ", "Great question. ", "Thanks for asking! ", "So you want to {}. ")
_CLOSINGS = ("", " Anything else?", "\n\nEnjoy your stay! 😊", " Let me know how it goes.")


class Hotel:
    def __init__(self, seed=0, always_yes=False):
        self._always_yes = always_yes
        self._random = random.Random(seed)
        self.facts = {topic: list(facts) for topic, (_, facts) in TOPICS.items()}
        self._wishes = {
            frame.format(wish): (topic, wish)
            for topic, (wishes, _) in TOPICS.items()
            for wish in wishes
            for frame in FRAMES
        }
        self.requests = [Asked(question, topic) for question, (topic, _) in self._wishes.items()]
        self._random.shuffle(self.requests)
        self.write_general = self.article
        """From a topic to what the model says when it is asked for a general answer."""

    def article(self, topic):
        return " ".join(self.facts[topic])

    def answer(self, question):
        """Two or three of the topic's facts, dressed in the ways that a chat model has."""
        topic, wish = self._wishes[question]
        facts = self._random.sample(self.facts[topic], self._random.choice((2, 2, 3)))
        body = self._random.choice((" ".join(facts), "\n".join(f"- **{fact}**" for fact in facts)))
        yes = self._always_yes or question.startswith("Is it")
        opening = "Yes, you can.\n" if yes else self._random.choice(_OPENINGS).format(wish)
        return opening + "\n" * body.startswith("-") + body + self._random.choice(_CLOSINGS)

    def reply(self, body):
        prompt = prompt_text(body)
        if listed := [each for each in quoted(body) if each in self._wishes]:
            return self.write_general(self._wishes[listed[0]][0])
        return self.answer(next(question for question in self._wishes if question in prompt))


def quoted(body):
    """The texts that a request for a general answer lists."""
    return [json.loads(each) for each in re.findall(r'^- (".*")$', prompt_text(body), re.MULTILINE)]
