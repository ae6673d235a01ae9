"""Your own pytest hooks and fixtures go here.

The `audit` fixture comes from synthgate's plugin, which loads by itself: do not list it in
`pytest_plugins`.
"""
