"""Pod labels, and selectors over them."""

from conformance.builders.dice import Dice
from conformance.verdicts.generator.vocabulary import APPS, make_requirement

REVISION = "revision"  # kept out of selectors, as the API server demands of a key in matchLabelKeys


def draw_pod_labels(dice: Dice) -> dict:
    return (
        dice.maybe(0.92, {"app": dice.choices(APPS, (3, 2, 1))[0]})
        | dice.maybe(0.6, {REVISION: dice.choice(("1", "2"))})
        | dice.maybe(0.4, {"role": dice.choice(("leader", "follower"))})
    )


def draw_pod_selector(dice: Dice, own_labels: dict) -> dict:
    """Draws a label selector that often matches the pod that carries it."""
    app = own_labels["app"] if "app" in own_labels and dice.chance(0.55) else dice.choice(APPS)
    forms = (
        {"matchLabels": {"app": app}},
        {"matchExpressions": [make_requirement("app", "In", *dice.some(APPS))]},
        {"matchExpressions": [make_requirement("app", "NotIn", app)]},
        {"matchExpressions": [make_requirement("role", dice.choice(("Exists", "DoesNotExist")))]},
        {"matchLabels": {"app": app}, "matchExpressions": [make_requirement("role", "NotIn", "leader")]},
        {"matchLabels": {"app": "nobody"}},
        {},
    )
    return dice.choices(forms, (12, 3, 2, 2, 2, 1, 2))[0]
