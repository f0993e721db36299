"""A made-up public library's help desk: many wordings of a few questions, and a model that rewords each answer."""

import random
from itertools import product

from msgspec import Struct

FRAMES = (
    "How do I {}?",
    "What is the way to {}?",
    "I want to {}.",
    "Where do I go to {}?",
    "I need to {}, what are the steps?",
    "Help me {}.",
    "Is it possible to {}?",
    "What do I do to {}?",
)
TOPICS = {
    "renew": (
        ("renew a book", "extend my loan", "keep a borrowed book longer", "push back the due date of a book"),
        ("Open My Loans and press Renew.", "Renewals are made under My Loans.", "Choose Renew beside the loan."),
        ("Each renewal adds {} days.", "You get {} more days each time.", "The due date moves by {} days."),
    ),
    "room": (
        ("book a study room", "reserve a meeting room", "hire a quiet room", "get a room for group study"),
        ("Rooms are reserved on the calendar.", "Pick a free room in the calendar.", "The calendar lists free rooms."),
        ("A slot lasts {} minutes.", "You may have the room for {} minutes.", "Room slots run {} minutes."),
    ),
    "print": (
        ("print a document", "use the printer", "print out some pages", "get a file printed"),
        ("Send the file to the lobby printer.", "The printer is in the lobby.", "Printing is done in the lobby."),
        ("A page costs {} pence.", "We charge {} pence for each page.", "It is {} pence per printed page."),
    ),
    "wifi": (
        ("connect to the wifi", "get on the wireless network", "use the internet on my laptop", "join the wifi"),
        ("Join the guest network.", "Select the guest wireless network.", "Our guest network needs no password."),
        ("A session lasts {} hours.", "You stay connected for {} hours.", "The connection holds for {} hours."),
    ),
    "donate": (
        ("donate old novels", "give away my books", "make a book donation", "hand in used books as a gift"),
        ("Leave donations in the porch crate.", "Gifts go in the crate on the porch.", "Use the donation crate."),
        ("We take {} volumes at most.", "The limit is {} volumes.", "Bring no more than {} volumes."),
    ),
    "park": (
        ("park my car", "find a parking space", "leave my vehicle nearby", "use the car park"),
        ("Park in the yard behind us.", "Cars go in the yard at the back.", "The rear yard is our car park."),
        ("It has {} bays.", "There are {} parking bays.", "You will find {} bays there."),
    ),
    "story": (
        ("attend story time", "bring my toddler to story hour", "join the children's reading", "sign up for stories"),
        ("Story time is in the nursery.", "Children hear stories in the nursery.", "Come to the nursery for stories."),
        ("It seats {} children.", "There is space for {} children.", "Up to {} children can come."),
    ),
    "fine": (
        ("pay a late fee", "settle an overdue fine", "clear my fines", "pay a penalty for a late return"),
        ("Pay fines at the kiosk.", "The kiosk takes payment for fines.", "Fines are settled at the kiosk."),
        ("They are capped at {} pounds.", "You never owe over {} pounds.", "The cap is {} pounds."),
    ),
}


class Asked(Struct, frozen=True):
    question: str
    topic: str
    caller: str = ""


class Desk:
    def __init__(self, seed=0):
        self._random = random.Random(seed)
        self.figures = {topic: 12 + 7 * number for number, topic in enumerate(TOPICS)}
        self.requests = [
            Asked(frame.format(wish), topic)
            for topic, (wishes, *_) in TOPICS.items()
            for frame, wish in product(FRAMES, wishes)
        ]
        self._random.shuffle(self.requests)
        self.questions = [request.question for request in self.requests]
        self.meanings = {}

    def topic_of(self, text):
        return next(request.topic for request in self.requests if request.question in text)

    def answer(self, topic):
        text = " ".join(map(self._random.choice, TOPICS[topic][1:])).format(self.figures[topic])
        self.meanings[text] = topic
        return text

    def reply(self, prompt):
        return self.answer(self.topic_of(prompt))
