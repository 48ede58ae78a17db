"""Published accuracies on GTSRB's test set."""

from elmsign.config.schema import Config

TEST_ROWS = 12630
HALF_RUN = "ELM on half of HOG 1 (JayYangSS)"
PEOPLE = "people, on average (Stallkamp et al., 2012)"
BEST_NETWORK = "CNN with three spatial transformers (Arcos-García et al., 2018)"
UNLISTED = "a deep network that is not in the official table (Haloi, 2015)"
PUBLISHED = {
    HALF_RUN: 0.9194,
    "random forest on HOG": 0.9614,
    "multi-scale CNN (Sermanet and LeCun)": 0.9831,
    PEOPLE: 0.9884,
    "committee of CNNs (IDSIA), the competition's winner": 0.9946,
    BEST_NETWORK: 0.9971,
    UNLISTED: 0.9981,
}
_HALF_RECIPE = {
    "features": "hog1",
    "subset": "even-frames",
    "hidden": 9000,
    "activation": "sigmoid",
    "method": "elm",
    "augment": 0,
}


def comparable(config: Config | None) -> dict[str, float]:
    """The figures to print beside a result on GTSRB's test set."""
    names = [PEOPLE, BEST_NETWORK, UNLISTED]
    if config and all(getattr(config, key) == value for key, value in _HALF_RECIPE.items()):
        names = [HALF_RUN]
    return {name: PUBLISHED[name] for name in names}
