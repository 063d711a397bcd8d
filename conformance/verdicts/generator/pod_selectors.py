"""Pod labels, and selectors over them."""

from conformance.builders.dice import Dice
from conformance.verdicts.generator import vocabulary as v

REVISION = "revision"  # kept out of selectors, as the API server demands of a key in matchLabelKeys


def pod_labels(dice: Dice) -> dict:
    return (
        dice.maybe(0.92, {"app": dice.choices(v.APPS, (3, 2, 1))[0]})
        | dice.maybe(0.6, {REVISION: dice.choice(("1", "2"))})
        | dice.maybe(0.4, {"role": dice.choice(("leader", "follower"))})
    )


def pod_selector(dice: Dice, own_labels: dict) -> dict:
    """Often matches the pod that carries it."""
    app = own_labels["app"] if "app" in own_labels and dice.chance(0.55) else dice.choice(v.APPS)
    forms = (
        {"matchLabels": {"app": app}},
        {"matchExpressions": [v.requirement("app", "In", *dice.some(v.APPS))]},
        {"matchExpressions": [v.requirement("app", "NotIn", app)]},
        {"matchExpressions": [v.requirement("role", dice.choice(("Exists", "DoesNotExist")))]},
        {"matchLabels": {"app": app}, "matchExpressions": [v.requirement("role", "NotIn", "leader")]},
        {"matchLabels": {"app": "nobody"}},
        {},
    )
    return dice.choices(forms, (12, 3, 2, 2, 2, 1, 2))[0]
