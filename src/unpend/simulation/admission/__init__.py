"""What the API server does with a request to create or evict a pod.

Start with `pods.admit_pod`, which fills in the defaults and applies the classes and LimitRanges. Quotas are checked
apart from it, because their answer changes as a rollout creates and deletes pods. So is Pod Security, which needs the
whole template: `FixTarget.check_new_pods` is the way to it. A refusal is an `AdmissionError`.
"""
