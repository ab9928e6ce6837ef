"""Redraw the tutorial's picture: python docs/pictures/draw.py"""

from pathlib import Path

from sklearn.datasets import load_diabetes

import glasskern as gk

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X = X.rename(columns={"bp": "blood_pressure", "s5": "log_triglycerides"})
X = X[["bmi", "log_triglycerides", "age"]]
model = gk.AdditiveRegressor(interactions=0).fit(X, y.rename("progression"))
gk.plot(model).savefig(Path(__file__).with_name("curves.png"), dpi=90)
