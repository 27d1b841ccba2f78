"""The settings of each kind of training."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from napari_histonuclei.classification.pixels.filter_bank import FAMILIES
from napari_histonuclei.core.settings import SettingsModel, setting

Tune = Annotated[
    bool,
    Field(
        title="Tune", description="Search the classifier's options, inside each fold. It is slow."
    ),
]
Seed = Annotated[
    int, Field(title="Seed", description="The same seed gives the same model.", ge=0, le=999_999)
]


class ImageTraining(SettingsModel):
    recipe: Literal["default", "paper"] = setting(
        "default",
        "Recipe",
        "The default uses the network's activations. The paper's uses 150 visual words and 20 "
        "selected measurements.",
    )
    classifier: Literal["svm", "mlp"] = setting(
        "svm", "Classifier", "What learns from the features."
    )
    patient_pattern: str = setting(
        "",
        "Patient pattern",
        "A regular expression that finds the patient in a file's name, such as ^(P\\d+)_",
    )
    independent: bool = setting(
        False,
        "Each image is another patient",
        "Allows scoring where no patients are known. If it is untrue, the score will flatter.",
    )
    balance: bool = setting(True, "Balance classes", "Weigh rare classes as much as common ones.")
    tune: Tune = False
    seed: Seed = 0


class NucleusTraining(SettingsModel):
    recipe: Literal["default"] = "default"
    classifier: Literal["mlp", "svm", "forest"] = setting(
        "mlp", "Classifier", "What learns from the features."
    )
    tune: Tune = False
    seed: Seed = 0


class PixelTraining(SettingsModel):
    recipe: Literal["default", "ga-pca-dt"] = setting(
        "default",
        "Recipe",
        "The default uses the network's activations and multiscale filters. GA-PCA-DT is the paper's.",
    )
    classifier: Literal["auto", "linear", "mlp", "tree", "forest", "extra-trees"] = setting(
        "auto", "Classifier", "Auto is linear for the default recipe, and a tree for GA-PCA-DT."
    )
    search: Literal["small", "large"] = setting(
        "small", "Genetic search", "Small is 10 genomes for 5 generations; large is 50 for 20."
    )
    families: str = setting(
        ", ".join((*FAMILIES, "colour")),
        "Filter families",
        "The filters that GA-PCA-DT may choose from. The paper's forty are all but colour.",
    )
    components: int = setting(12, "PCA components", "0 searches for the best number.", ge=0, le=42)
    paper_preprocessing: bool = setting(
        False, "300 × 300 grey", "Shrink each image and drop its colour, as the paper does."
    )
    compare: bool = setting(
        False,
        "Compare",
        "Also score a forest, extra trees and each filter family, on the same folds.",
    )
    seed: Seed = 42

    @field_validator("families")
    @classmethod
    def _check_families(cls, text: str) -> str:
        names = text.casefold().replace(",", " ").replace("color", "colour").split()
        if not names or set(names) - {*FAMILIES, "colour"}:
            raise ValueError(f"choose from {', '.join(FAMILIES)} and colour")
        return ", ".join(names)

    @model_validator(mode="after")
    def _check_recipe(self) -> Self:
        if self.recipe == "default" and self.paper_preprocessing:
            raise ValueError("'paper_preprocessing' belongs to the recipe ga-pca-dt")
        return self


TRAINING_SETTINGS: dict[str, type[SettingsModel]] = {
    "images": ImageTraining,
    "nuclei": NucleusTraining,
    "pixels": PixelTraining,
}
