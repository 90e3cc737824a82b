import pytest

from handloom.tools.sandbox.code_blocks import CodeBlock, code_blocks

CODE = "if True:\n    print(1)\n"


@pytest.mark.parametrize(
    "reply",
    [
        "Here:\n\n```python\nif True:\n    print(1)\n```\nDone.",
        "\ufeff```python\r\nif True:\r\n    print(1)\r\n```\r\n",
        "``` Python3 \nif True:\n    print(1)\n```  ",
        '```py title="a.py"\nif True:\n    print(1)\n```',
        "```python:a.py\nif True:\n    print(1)\n```",
        "```{python}\nif True:\n    print(1)\n```",
        "~~~python\nif True:\n    print(1)\n~~~",
        "1. Run:\n\n    ```python\n    if True:\n        print(1)\n    ```\n2. Look.",
        "- ```python\n  if True:\n      print(1)\n  ```",
        "> ```python\n> if True:\n>     print(1)\n> ```",
        "<answer>\n```python\nif True:\n    print(1)\n```\n</answer>",
        "Save it as `a.py`: ```python\nif True:\n    print(1)\n```\nDone.",
        "I use ```python fences.\n```python\nif True:\n    print(1)\n```",
        "```python\nif True:\n    print(1)```",
        "```python\nif True:\n    print(1)",
    ],
)
def test_the_ways_models_write_a_block(reply):
    assert code_blocks(reply) == [CodeBlock("python", CODE)]


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Call `print(1)`.",
        "```python print(1)``` is inline.\nprint(2)",
        "```\nprint(1)\n```",
        "```python\n\n```",
        "```python-repl\n>>> 1\n```",
        "```shell-session\n$ ls\n```",
        "````markdown\n```python\nprint(1)\n```\n````",
    ],
)
def test_what_is_not_code_to_run(reply):
    assert code_blocks(reply) == []


def test_blocks_keep_their_order_around_sample_output():
    reply = "```bash\nls\n```\ngives\n```\na.py\n```\nThen:\n```py\n1\n```\n```sh\npwd\n```"
    assert code_blocks(reply) == [
        CodeBlock("shell", "ls\n"),
        CodeBlock("python", "1\n"),
        CodeBlock("shell", "pwd\n"),
    ]


def test_fences_and_separators_inside_code_are_code():
    code = 'def f():\n    """Use:\n    ```\n    f()\n    ```\n    """\n    return "```\u2028"\n'
    assert code_blocks(f"```python\n{code}```") == [CodeBlock("python", code)]
