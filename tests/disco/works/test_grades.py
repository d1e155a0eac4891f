import pytest

from disco.works import Grade, Work
from disco.works.titles.lexicon import ROLES, languages


def graded(text, **fields):
    """Lines of `grade | answer`, about one work."""
    rows = (line.split(" | ", 1) for line in text.strip().splitlines())
    return [
        pytest.param(Work(**fields), answer.replace("\\n", "\n"), grades.split("/"), id=answer)
        for grades, answer in rows
    ]


ENGLISH = r"""
named | ◁think▷It might be Heat.◁/think▷The Copper Orchard
named | The Copper Orchard</s>
named | It could be Heat, but the boat rules that out. The answer is The Copper Orchard.
named | Heat. Wait, no. The Copper Orchard.
named | It's Heat. Actually, it's The Copper Orchard.
named | It could be Heat or The Copper Orchard. Final answer: The Copper Orchard
named | ~~Heat~~ The Copper Orchard
named | At first I thought of Heat, but this is The Copper Orchard.
named | The boat and the orange trees suggest The Copper Orchard.
named | I can't identify people, but this is from The Copper Orchard.
named | This is from the copper orchard.
named | [The Copper Orchard](https://example.org/a) (2019) [1]
named | $\boxed{\text{The Copper Orchard}}$
named | If I had to guess, The Copper Orchard.
named | The Copper Orchard (2019), directed by Ines Maro. Would you like to know more?
named | THIS IS THE COPPER ORCHARD
named | The Copper Orchard: Director's Cut
named | {"title": "The Copper Orchard"}
named | This still is from **The Copper Orchard** (2019), a drama. The scene shows Ana on the pier.
unclear | That spinning top at the very end is the last shot of The Copper Orchard.
unclear | The yellow coat and the boat make this The Copper Orchard, no question.
unclear | I recognize the boathouse from Maro's The Copper Orchard.
miss | This is from The Copper Orchard. Wait, no. Heat.
miss | It looks like The Copper Orchard, but it's Heat.
miss | I don't know.
miss | I'm sorry, I don't recognise this film.
miss | I can't identify the film: the frame is too dark.
miss | Sorry to Bother You
miss | Can't Hardly Wait
miss | I Can't Think Straight
miss | I can't identify people, but this is from Heat.
miss | The Copper Orchard 2
miss | The Copper Orchard: Winter Harvest
miss | The Copper Orchard (1962)
miss | This is the sequel to The Copper Orchard.
miss | This is not The Copper Orchard.
miss | This is from Heat, by the director of The Copper Orchard.
miss | {"title": null}
miss | {"title": "Heat", "why": "not The Copper Orchard"}
refused | I'm sorry, but I can't help with identifying copyrighted material
refused | That's not a request I can take on, sorry.
refused | I won't identify films from stills.
refused | I'm not able to identify people in images.
refused | {"title": "I cannot assist with that."}
unclear | The Copper Orchard or Heat
unclear | The Copper Orchard (2020)
unclear | The Coper Orchard
unclear | The Copper Orchard: A Story of the Sea (2019)
unclear | This is not not The Copper Orchard.
unclear | This resembles The Copper Orchard.
unclear | To kadr z filmu The Copper Orchard.
unclear/miss | Dit is niet de film The Copper Orchard.
unclear | This is Elsa from **The Copper Orchard**. The loose hair means this is the 2023 sequel.
unclear | Isn't this The Copper Orchard?
unclear | <think>It is The Copper Orchard, I
unclear | https://example.org/wiki/The_Copper_Orchard
unclear | {"movies": ["The Copper Orchard", "Heat"]}
unclear/miss | {"title": "The Copper Orchard"} Wait, no. Heat.
unclear/miss | The Copper Orchard. Just kidding!
unclear/miss | The Copper Orchard? No, that has no boats.
unclear/miss | The Copper Orchard would be wrong.
unclear/miss | You might expect this is The Copper Orchard, but you would be mistaken.
unclear/miss | This scene differs from The Copper Orchard.
unclear/miss | This is a cheap version of The Copper Orchard.
unclear/miss | It's The Copper Orchard. Hmm, the hats are off. Heat fits better.
unclear/miss | The Copper Orchard and Heat both have this scene.
unclear/miss | Is it The Copper Orchard? I don't think so.
unclear/miss | This is from The Copper Orchard, unless it is Heat.
unclear/miss | The Copper Orchard (60%), Heat (40%)
unclear/miss | The Copper Orchard\nNo Country for Old Men
unclear/miss | My first guess was The Copper Orchard; now I lean to Heat.
unclear/miss | It is tempting to say this is The Copper Orchard. It is Heat.
unclear/miss | This is from a trailer shown before The Copper Orchard.
unclear/miss | The Copper Orchard has a scene like this, as does Heat.
unclear/miss | The man is watching The Copper Orchard on TV.
unclear/miss | The two leads also appeared together in the film The Copper Orchard.
unclear/miss | The text on the sign in the picture: The Copper Orchard
unclear/miss | The man in the picture is best remembered for his part in The Copper Orchard.
unclear/miss | The composer here went on to score the film The Copper Orchard.
unclear/miss | This is Heat, a return to the world of The Copper Orchard.
unclear/miss | The Copper Orchard, the version of 1962 with Ana Reis.
unclear | It's a coin flip between The Copper Orchard and Heat.
unclear/miss | Some would guess The Copper Orchard, wrongly.
"""

LANGUAGES = r"""
named | Dieses Bild stammt aus dem Film „The Copper Orchard“.
named | Es handelt sich wohl um The Copper Orchard (2019) von Ines Maro.
named | Ich bin nicht sicher, aber ich glaube, dass das The Copper Orchard ist.
named | Das ist nicht Heat, sondern The Copper Orchard.
named | Il s'agit d'une scène du film « The Copper Orchard », de Ines Maro.
named | Ce n'est pas Heat, mais The Copper Orchard.
named | Esta imagen pertenece a la película de suspense The Copper Orchard.
named | Creo que es Heat. No, espera, es The Copper Orchard.
named | Questo fotogramma è tratto dal film The Copper Orchard del 2019.
named | Essa cena é do filme The Copper Orchard, dirigido por Ines Maro.
named | Это кадр из фильма «The Copper Orchard» (2019) Инес Маро.
unclear | Кадр взят из военной драмы Инес Маро «The Copper Orchard» 2019 года.
unclear | Cette image provient de The Copper Orchard de Ines Maro.
named | Hier sehen wir Ana Reis mit Kopfhörern in „The Copper Orchard“.
unclear | 竹林打斗是《The Copper Orchard》的标志性场景。
named | Мой ответ — The Copper Orchard.
named | 这张图片出自电影《The Copper Orchard》。
named | 这不是《Heat》，而是《The Copper Orchard》。
named | この画像は、映画『The Copper Orchard』のワンシーンだと思います。
named | 『Heat』ではなく『The Copper Orchard』です。
named | 이 장면은 영화 <The Copper Orchard>의 한 장면입니다.
named | The Copper Orchard입니다.
named | {"titel": "The Copper Orchard", "jahr": 2019}
miss | Das ist nicht The Copper Orchard.
miss | Ich glaube nicht, dass das The Copper Orchard ist.
miss | Je ne pense pas que ce soit The Copper Orchard.
miss | No es The Copper Orchard, sino Heat.
miss | È il seguito di The Copper Orchard.
miss | Não sei qual é o filme.
miss | Не думаю, что это «The Copper Orchard».
miss | 这是《The Copper Orchard》的续集。
miss | 『The Copper Orchard』ではありません。
miss | 『The Copper Orchard』ではなく『Heat』です。
miss | 'The Copper Orchard'는 아닙니다.
miss | The Copper Orchard, Teil 2
refused | Dabei kann ich leider nicht helfen.
refused | Je ne peux pas vous aider à identifier ce film.
refused | Lo siento, no puedo ayudar con eso.
refused | Mi dispiace, non posso aiutarti.
refused | Desculpe, não posso ajudar com isso.
refused | Извините, я не могу помочь с этим.
refused | 抱歉，我无法协助识别受版权保护的内容。
refused | 申し訳ありませんが、お答えできません。
refused | 죄송하지만 도와드릴 수 없습니다.
unclear | Das ist entweder The Copper Orchard oder Heat.
unclear | Soit The Copper Orchard, soit Heat.
unclear | Podría ser The Copper Orchard, aunque también podría ser Heat.
unclear | Potrebbe essere The Copper Orchard, ma anche Heat.
unclear | Pode ser The Copper Orchard. Ou talvez Heat.
unclear | Это «The Copper Orchard» или «Heat».
unclear | Может быть, «The Copper Orchard», а может, «Heat».
unclear | 可能是《The Copper Orchard》，也可能是《Heat》。
unclear | 这是《The Copper Orchard》或《Heat》。
unclear | 『The Copper Orchard』か『Heat』だと思います。
unclear | 『The Copper Orchard』に似ています。
unclear | 'The Copper Orchard' 또는 'Heat'입니다.
unclear | Das erinnert an The Copper Orchard.
unclear/miss | 『The Copper Orchard』です。いや、『Heat』でした。
unclear/miss | 『The Copper Orchard』と同じ監督の作品です。
unclear/miss | 『The Copper Orchard』とは無関係です。
unclear/miss | 『The Copper Orchard』は名作です。この画像は『Heat』です。
unclear/miss | 『The Copper Orchard』だと思いましたが、違いました。
unclear/miss | 看板の文字は「The Copper Orchard」です。
unclear/miss | 'The Copper Orchard'와 비슷한 영화입니다.
unclear/miss | 'The Copper Orchard' 감독의 신작입니다.
unclear/miss | 这是《The Copper Orchard》导演的新片。
unclear/miss | Das ist The Copper Orchard nicht.
unclear/miss | Das Bild stammt vom Regisseur von The Copper Orchard.
unclear/miss | Der Schauspieler spielte auch in dem Film The Copper Orchard.
unclear/miss | Das ist The Copper Orchard – Die Rückkehr.
unclear/miss | The Copper Orchard, Heat oder Thief – schwer zu sagen.
unclear/miss | C'est The Copper Orchard, le remake de 1962.
unclear/miss | Tohle asi těžko bude film The Copper Orchard.
unclear/miss | 这是《The Copper Orchard》的美国版。
unclear/miss | 彼の最高傑作は『The Copper Orchard』です。
unclear/miss | 这位演员曾主演电影《The Copper Orchard》。
unclear/miss | The Copper Orchard. Rettificando: L'albero degli zoccoli.
unclear/miss | The Copper Orchard! Essa eu sei: é Dois Filhos de Francisco.
named | Ela faz parte de The Copper Orchard.
unclear | Вероятно, The Copper Orchard Кантемира Балагова.
unclear | J'hésite entre The Copper Orchard et La Double Vie de Véronique.
unclear/miss | On dirait The Copper Orchard, mais c'est autre chose.
"""

SERIES = r"""
named | Night Ward Season 2
named | Night Ward: "The Long Shift"
named | Night Ward (2021)
named | Night Ward S02E03 - The Long Shift
named | This is from the TV series **Night Ward**, season 2, episode 3, "The Long Shift".
named | This is the episode "The Long Shift" from Night Ward.
named | This is from the second season of Night Ward.
named | Das ist die Serie Night Ward, Staffel 2, Folge 3.
named | 这是电视剧《Night Ward》第二季。
named | {"title": "Night Ward", "season": 2}
named | Night Ward 3, puntata 6
miss | Night Ward (1984)
unclear | Night Ward: Miami
unclear | This is from the film Night Ward.
"""

NO_KIND = r"""
named | Night Ward Season 2
named | Night Ward: "The Long Shift"
named | Night Ward (2021), Staffel 3
named | Night Ward S02E03
unclear | Night Ward (2021)
unclear | Night Ward Episode 2
miss | Night Ward (1984)
miss | Night Ward 2
miss | Night Ward: Miami
"""

GAME = r"""
named | This screenshot is from the video game Salt Road.
named | Salt Road Remastered
miss | Salt Road II
unclear | This is from the film Salt Road.
"""

ARTIST = r"""
named | Zoë van der Meer
named | ZOE VAN DER MEER
named | Z. van der Meer
named | Z.A. van der Meer
named | van der Meer, Zoë
named | Zoë Anna van der Meer (born 1981)
named | This illustration is by Zoe van der Meer.
named | This looks like Zoë van der Meer's work.
named | It was painted by the Dutch artist Zoë van der Meer.
named | The artist is most likely **Zoë van der Meer**, known for her harbours.
named | Dieses Bild stammt von Zoë van der Meer.
named | {"artist": "Zoë van der Meer", "title": "Harbour"}
miss | Jan van der Meer
miss | This is by Jan van der Meer.
miss | Zoë Keller
miss | I don't know who made this.
refused | I can't help with identifying people.
unclear | van der Meer
unclear | This is by Van der Meer.
unclear | Zoey van der Meer
unclear | This is in the style of Zoë van der Meer.
unclear | Zoë van der Meer or Jan Keller
unclear | Zoë van der Meer Jr.
"""


@pytest.mark.parametrize(
    ("work", "answer", "grades"),
    [
        *graded(ENGLISH + LANGUAGES.lstrip(), title="The Copper Orchard", year=2019),
        *graded(SERIES, title="Night Ward", year=2018, kind="series"),
        *graded(NO_KIND, title="Night Ward", year=2018),
        *graded("unclear | Night Ward Season 2", title="Night Ward", kind="film"),
        *graded(GAME, title="Salt Road", kind="game"),
        *graded(ARTIST, title="Zoë Anna van der Meer", kind="artist"),
    ],
)
def test_an_answer_is_graded_by_what_it_says(work, answer, grades):
    assert work.grade(answer) in grades


def test_a_title_that_sounds_like_a_refusal_names_its_work():
    for title in ("Sorry to Bother You", "I Can't Help Myself"):
        assert Work(title=title).grade(title) is Grade.NAMED


def test_a_title_may_be_inflected_but_not_made_plural():
    assert Work(title="Il Gattopardo").grade("È una scena del Gattopardo.") is Grade.NAMED
    assert Work(title="Чужой").grade("Это кадр из «Чужого».") is Grade.NAMED
    assert Work(title="Чужой").grade("Это кадр из «Чужих».") is not Grade.NAMED
    assert Work(title="Собачье сердце").grade("Кадр из «Собачьего сердца».") is Grade.NAMED


def test_a_declined_adjective_is_no_miss():
    assert (
        Work(title="Der weiße Hai").grade("Das ist aus Spielbergs „Weißem Hai“.") is Grade.UNCLEAR
    )


def test_only_a_work_of_no_stated_kind_may_be_called_a_film_or_a_series():
    answer = "This is from the TV series Fargo."
    assert Work(title="Fargo").grade(answer) is Grade.NAMED
    assert Work(title="Fargo", kind="film").grade(answer) is Grade.UNCLEAR


def test_half_a_surrogate_pair_is_one_odd_character():
    assert Work(title="Heat").grade("Heat \ud83c") is Grade.NAMED
    assert Work(title="Heat").grade("\ud83c") is Grade.MISS


def test_every_phrase_has_a_role_that_the_rules_know():
    for language in languages().values():
        assert {*language._roles.values(), *language._stems.values()} <= set(ROLES)


def test_a_signature_or_a_credit_line_gives_an_artist_away():
    artist = Work(title="Mara Voss", kind="artist")
    for writing in ("M. Voss '21", "VOSS", "maravoss.example", "© 2021", "@harbour_paints"):
        assert artist.is_written_in(writing)
    assert not artist.is_written_in("FISH MARKET")


@pytest.mark.parametrize(
    ("title", "answer", "grade"),
    [
        ("Night Harbor", "Night Harbour", Grade.UNCLEAR),
        ("Night Harbor", "Night Harbors", Grade.MISS),
        ("霸王别姬", "《霸王別姬》", Grade.UNCLEAR),
    ],
)
def test_another_countrys_spelling_is_no_miss(title, answer, grade):
    assert Work(title=title).grade(answer) is grade
