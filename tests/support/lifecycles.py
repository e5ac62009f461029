"""For the tests of processes and files that come and go."""


FAST = ("--cpu", "-F", 999)


def shell(script, *arguments):
    return ["sh", "-ec", script, "sh", *arguments]
