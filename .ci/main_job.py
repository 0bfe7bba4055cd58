"""A user's main job, as a check on an installation: `python main_job.py [FOLDER]`.

gpwidget must come from that folder, which by default is the interpreter's environment.
"""

import pickle
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from IPython.core.interactiveshell import InteractiveShell

import gpwidget as gw

expected = Path(sys.argv[1] if sys.argv[1:] else sys.prefix).resolve()
assert Path(gw.__file__).resolve().is_relative_to(expected), gw.__file__
# Errors that compiled code cannot raise, such as a failed bounds check.
unraised = []
sys.unraisablehook = unraised.append
InteractiveShell.instance().run_line_magic("load_ext", "gpwidget")

data = gw.datasets.anisotropic(200, random_state=0, inputs=4)
table = pd.DataFrame(data.X, columns=list("abcd")).assign(y=data.y)
train, test = table[:120], table[120:]

model = gw.gp("y ~ .", data=train, progress=False, random_state=0)
predicted = model.predict(test)
error = np.sqrt(np.mean((predicted - data.f[120:]) ** 2))
assert error < 0.25 * data.f.std(), error
assert "y ~ ." in str(model.summary())
model.widget()
with TemporaryDirectory() as folder:
    page = Path(folder, "model.html")
    model.to_html(page)
    assert "<script" in page.read_text("utf-8")
np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(test), predicted)
assert not unraised, unraised[0]
print(f"{gw.__file__}: RMSE {error:.3f}")
