def page(a, b):
    return ""
