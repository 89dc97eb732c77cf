"""Task folders for tests."""


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding="utf-8")
    return folder


def make_task(folder, verify="true", more="", files=None):
    return write_files(folder, {"task.yaml": f"prompt: Do it.\nverify: {verify}\n{more}"} | (files or {}))
