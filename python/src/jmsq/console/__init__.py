"""The web console: pages over jmsq's public SQL, with the rights of the role that logs in.

A request passes `guards`, finds its login in `logins`, and is answered by a module of `pages`.
Pages read through `readings`, which shares and paces queries, and write only through `actions`.
"""
