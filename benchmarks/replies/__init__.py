"""The whole gateway on replies that a real model writes for each question: live, or played back from a recording."""
