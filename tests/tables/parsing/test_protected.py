import pytest

from app.tables.parsing.protected import is_protected


@pytest.mark.parametrize(
    "name",
    [
        "Sex",
        "applicant_age",
        "dateOfBirth",
        "DATE_OF_BIRTH",
        "dateofbirth",
        "DOB",
        "marital-status",
        "native-country",
        "ageGroup",
        "Age2",
        "male",
        "race/ethnicity",
        "has_disability",
        "Religion",
        "studentgender",
        "birthyear",
        "Nationality",
        *("DoB", "D.O.B.", "Género", "Âge", "racetxt", "sexcode", "isfemale", "studentsex", "SEN"),
        *("Alter", "edad", "Geburtsdatum", "date_de_naissance", "Estado civil", "geslacht"),
    ],
)
def test_protected_names_go(name):
    assert is_protected(name)


@pytest.mark.parametrize(
    "name",
    [
        "page_views",
        "wage",
        "trace_id",
        "language",
        "average",
        "message",
        "usage",
        "Essex",
        "agent",
        "grace",
        "country",
        "Walter",
    ],
)
def test_innocent_names_stay(name):
    assert not is_protected(name)
