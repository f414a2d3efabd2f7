"""Converting a project's m.onnx with a given toolkit."""


def convert(project, home, soc="Ascend310P3", opps=(), **model):
    project.write(
        toolkit={"path": home, "soc": soc},
        opps=opps,
        models=[{"name": "m", "path": "m.onnx", **model}],
    )
    return project.apply(convert_only=True).cases[0]
