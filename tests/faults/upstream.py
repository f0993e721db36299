"""The scripted model as a process of its own, which can be killed and paused. Its argument is the port."""

import re
import signal
import sys

from tests.faults import articles
from tests.support.scripted_model import ScriptedModel, prompt_text


def reply(body):
    context, _, asked = prompt_text(body).rpartition("Question: ")
    passages = re.findall(r"<passage>\n(.*?)\n</passage>", context, re.DOTALL)
    return articles.answer(asked, [passage.splitlines()[-1] for passage in passages])


if __name__ == "__main__":
    with ScriptedModel(reply, int(sys.argv[1])):
        signal.pause()
