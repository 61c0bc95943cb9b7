import pytest

from model_core.errors import SoftmaxError
from service.columns import ColumnOptions, read_training
from service.formats import Upload, decode
from service.formats.encodings import CodePage

WORDS = {
    "cp1250": ["mały", "średni", "duży", "Łódź"],
    "cp1251": ["Москва", "Казань", "женский"],
    "cp1252": ["Köln", "São Paulo", "très célèbre", "años"],
    "cp1253": ["Αθήνα", "Πάτρα", "όχι"],
    "cp1254": ["İstanbul", "Muğla", "düşük", "kayıp"],  # noqa: RUF001
    "cp1255": ["ירושלים", "חיפה", "תל אביב"],
    "cp1256": ["القاهرة", "دبي", "نعم"],
    "cp1257": ["Rīga", "Liepāja", "vīrietis"],
    "cp874": ["กรุงเทพ", "เชียงใหม่"],
    "gb18030": ["北京", "上海", "我想申请退款"],
    "big5": ["台北", "高雄", "臺中"],
    "cp932": ["東京", "大阪", "ありがとう"],
    "cp949": ["서울", "부산", "대구"],
}


def file_of(words, encoding):
    return ("word;n\n" + "".join(f"{word};1\n" for word in words * 5)).encode(encoding)


def read(body, content_type="text/csv", trained=None, **options):
    return decode(Upload(body, content_type), 1 << 26, options, lambda fields: trained).data


@pytest.mark.parametrize("encoding", WORDS)
def test_each_code_page_is_found_and_the_guess_is_named(encoding):
    table = read(file_of(WORDS[encoding], encoding))
    assert table.columns["word"] == WORDS[encoding] * 5
    (notice,) = table.notices
    assert notice.code == "guessed_encoding"
    assert WORDS[encoding][0] in notice.message


@pytest.mark.parametrize(("encoding", "words"), [("gbk", ["男", "女"]), ("cp1252", ["£5", "£6"])])
def test_a_guess_from_few_letters_shows_what_it_read_and_can_be_overruled(encoding, words):
    guessed = read(body := file_of(words, encoding))
    assert guessed.columns["word"][0][0] in guessed.notices[0].message
    assert read(body, encoding=encoding).columns["word"] == words * 5


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("cp1252", "España"),
        ("cp1252", "Café à Zürich, très célèbre"),
        ("cp1251", "Москва"),
        ("gbk", "我想申请退款因为商品质量有问题"),
    ],
)
@pytest.mark.parametrize("n_words", [3, 30_000])
def test_the_first_such_letters_may_come_late(encoding, word, n_words):
    text = "note;n\n" + "plain;1\n" * 40_000 + f"{word};2\n" * n_words
    assert read(text.encode(encoding)).columns["note"][-1] == word


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("trained", [None, CodePage("cp1252", "üé")])
def test_unicode_is_no_guess(encoding, trained):
    table = read(file_of(["Zürich 退款"], encoding), trained=trained)
    assert (table.columns["word"][0], table.notices, table.code_page) == ("Zürich 退款", [], None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_is_not_taken_for_letters_that_training_had(encoding):
    table = read(file_of(["plain"], encoding), trained=CodePage("cp1251", "»пюяї"))
    assert list(table.columns) == ["word", "n"]


def test_a_declared_encoding_replaces_the_guess():
    body = file_of(["Čech"], "cp852")
    for table in read(body, encoding="cp852"), read(body, "text/csv; charset=ibm852"):
        assert (table.columns["word"][0], table.notices) == ("Čech", [])


@pytest.mark.parametrize("encoding", ["utf-8", "no such thing", "zip", "a\0"])
def test_a_wrong_encoding_is_refused(encoding):
    with pytest.raises(SoftmaxError) as refusal:
        read(file_of(["Köln"], "cp1252"), encoding=encoding)
    assert refusal.value.code == "wrong_encoding"


@pytest.mark.parametrize(("word", "n_notices"), [("女", 0), ("男", 0), ("其他", 1)])
def test_the_training_files_code_page_reads_a_batch_too_short_to_guess_from(word, n_notices):
    trained = read(file_of(["男", "女"], "gbk"), encoding="gbk").code_page
    table = read(f"sex,n\n{word},1\n".encode("gbk"), trained=trained)
    assert (table.columns["sex"], len(table.notices)) == ([word], n_notices)
    assert read(f"sex,n\n{word},1\n".encode(), trained=trained).columns["sex"] == [word]


def test_prices_are_numbers_whatever_their_sign_is_taken_for():
    text = "price,y\n" + "".join(f"£{n}.50,{'ab'[n > 20]}\n" for n in range(40))
    data = read_training(read(text.encode("cp1252")), ColumnOptions(target="y"))
    assert data.dataset.table.numbers[:2, 0].tolist() == [0.5, 1.5]
