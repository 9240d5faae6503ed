"""A Griffe extension that shows each setting's default in the API, not the call that makes it."""

from typing import Any

import griffe


class SettingDefaults(griffe.Extension):
    def on_attribute_instance(self, *, attr: griffe.Attribute, **_: Any) -> None:
        if isinstance(attr.value, griffe.ExprCall) and str(attr.value.function) == "_setting":
            keywords = (a for a in attr.value.arguments if isinstance(a, griffe.ExprKeyword))
            attr.value = next((k.value for k in keywords if k.name == "default"), "None")
