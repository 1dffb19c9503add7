---
features:
  - |
    The dashboard has selectors, counts, CSV export and actions on a selection. It has screens for rollouts, baselines,
    a node's runs and facts, tokens, webhooks and the audit trail. It shows only the actions that policy allows.
  - |
    ``GET /v1/nodes/NODE/actions`` says what may be asked of a node, and what each request would do.
fixes:
  - |
    A dialog of the dashboard says what will happen, and acts only on the node that it showed. Data loss takes a typed
    confirmation. Any number of windows work, and in an outage each screen keeps its data and says its age.
  - |
    A node's history has the changes of maintenance that were made through the API.
  - |
    A node's explanation keeps a failure that a power request has cleared from ``last_error``, and says when the
    instance is down. During a pause, the explanation and the run have ``resumes_at``, and no ``deadline``.
