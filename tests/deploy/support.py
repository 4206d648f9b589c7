"""Finds things among rendered objects."""


def one(rendered, kind, name):
    [found] = [each for each in rendered
               if (each["kind"], each["metadata"]["name"]) == (kind, name)]
    return found


def container(owner, name):
    [found] = [each for each in owner["spec"]["template"]["spec"]["containers"]
               if each["name"] == name]
    return found
