PLOTS = {"School club": 4, "Bee group": 9, "Soup kitchen": 12}


def plot_of(name):
    return PLOTS.get(name)
