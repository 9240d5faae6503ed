"""Each language's function words: scikit-learn's for English, and Stopwords ISO's for the rest.

Many of those lists were made from word counts, so they hold nouns such as "work" and "state", and
lack some particles. The corrections here are model-written. A checkpoint depends on the lists.
"""

import stopwordsiso
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

# English comes first. The library's list for it is too long: it has "computer" and "research".
LANGUAGES = ("en", *sorted(stopwordsiso.langs() - {"en"}))

# In every version of the word rules. The English ones are what contractions leave behind.
_ADDED = {
    "en": "aren couldn didn doesn don hasn haven isn shouldn wasn weren won wouldn did does",
    "hi": "अगर क्या क्यों जाता जाती जाते जाना चाहिए चाहिये हेतु सका सकती हूँ हूं मैं हम तुम मुझे",
    "ko": "수 있습니다 없습니다 합니다 입니다 됩니다 아닙니다 했습니다 있는 없는 없다 하는 매우",
}
_ADDED_IN_2 = {
    "ar": (
        "بينما تكون تكن تتم يتم يجب ينبغي كنت كانوا ليس ليست عبر فقط جدا للغاية العديد الكثير "
        "كثير الرغم رغم غالبا أحيانا دائما عادة تقريبا لأن لأنه لأنها لذلك لذا بذلك بالتالي "
        "بالإضافة بدلا بدون لديك لديه لديها لديهم أنك أنهم فإن منه عنه عنها إليه إليها عليهم لهم "
        "بهم هؤلاء تعد يعد آخر أخر الآخر الأخرى معظم أغلب يمكنك تمكن ربما وراء فوق تحت داخل خارج "
        "أثناء وفقا"
    ),
    "en": "ah al dr eh et hi im just like ll mr oh ok uh um ve vs",
    "es": (
        "obstante cuyo cuya cuyos cuyas aquel mismo hacia asimismo demasiada pudiera podía podían"
    ),
    "hi": (
        "अब इनमें आपको आपका आपकी आपके हमें हमारा हमारी हमारे उन्होंने उसने उसका उसकी उनमें उनसे "
        "उससे इससे इसलिए इसने जिसमें जिनमें जिसका जिसकी जिसके जिनका जिनकी जिनके जिससे जिसने "
        "जिन्होंने क्योंकि हालाँकि हालांकि जबकि बल्कि तथा अथवा ताकि ऐसा ऐसी जैसी कैसे कहाँ कभी "
        "शायद लगभग केवल सिर्फ़ सिर्फ अक्सर आमतौर तौर रूप बिना पास बीच बारे दौरान अनुसार अलावा "
        "बजाय तरफ़ ज़्यादा ज़्यादातर अधिक कम अन्य हर वो गए गई गयी गये दी दिए दे देता देती देते "
        "देना देने ले लिया लेता लेती लेते लेना लेने लेकर जाने जाए जाएगा किए करती करके रही रहता "
        "रहती रहते थीं हों होगा होगी होंगे होकर वाला वाली वालों लगता लगा"
    ),
    "ja": (
        "年 月 日 人 的 性 化 氏 者 中 後 前 等 上 下 内 間 際 為 方 達 様 御 毎 約 各 第 場合 "
        "以上 以下 以外 一方"
    ),
    "ko": (
        "은 는 그것 그녀 그런 이는 이라 라고 라는 가장 더 모든 많이 대부분 대한 대해 위한 위해 "
        "통해 인해 관한 경우 때문 정도 번째 번 첫 한 두 세 약 중 전 후 이후 이전 일부 뿐 듯 데 바 "
        "채 적 줄 만 안 못 잘 및 것이다 한다 된다 있고 있어"
    ),
    "ru": (
        "либо поэтому является являются являлся должны должна можете можем могли мог могла такие "
        "таких таким такую многие многих многим некоторые некоторых самое самая самые самых самым "
        "одна одно одну одним одном которое котором которую которым которыми какие каких каким "
        "своим своими своем своём вашей вашего ваших нашей нашего наших других другими другим "
        "включая намного насколько поскольку вскоре будьте возможно весьма вместо среди согласно "
        "благодаря ко со обо"
    ),
    "th": (
        "มากกว่า ไม่มี ก็ตาม คุณ มัน พวก พวกเขา ฉัน ผม เธอ ครับ ค่ะ คะ นะ สิ่ง ตัว สามารถ ควร บน "
        "แก่ แค่ เพียง เท่านั้น ไหน ใด อื่น อื่นๆ นั่น นี่ จน มัก ค่อนข้าง ได้แก่ ทำ นำ เหล่า "
        "เกี่ยว แม้ กำลัง ประมาณ"
    ),
}
# Words that can be what a text is about.
_REMOVED_IN_2 = {
    "af": "dag",
    "ar": (
        "أب أخ اطار اعادة الوقت ايار ايام زيارة سنة سنوات صباح عام عين قوة لقاء للامم لوكالة مايو "
        "مساء نهاية يوم"
    ),
    "bg": (
        "време глас година години годишен ден дни евтин екип живот месец мокър новина син часа "
        "юмрук"
    ),
    "bn": "উত্তর কাজ কাজে চেষ্টা দিন প্রাথমিক বক্তব্য বন ব্যবহার লক্ষ",
    "ca": "estat mode poder ús",
    "cs": (
        "chuti clanek clanku clanky den design email strana tema téma tipy večer zpravy zprávy "
        "článek článku články"
    ),
    "da": "far mand",
    "de": (
        "beispiel dasein ende gott jahr jahre jahren macht mann mensch menschen mittel ordnung "
        "recht rechte sache schluss startseite suche tag tage tagen tat teil uhr wissen zeit"
    ),
    "el": "αληθεια",
    "en": (
        "amount back bill bottom call cry describe detail empty fill find fire front full "
        "interest mill mine move name part serious show side sincere system thick thin top un"
    ),
    "eo": "doktoro fraŭlino sinjorino sinjoro",
    "es": (
        "acuerdo cosas cuenta dia dias día días ejemplo empleo estado estados fin final general "
        "horas lugar mayor medio modo momento pais pasado paìs poder sal tiempo trabaja trabajan "
        "trabajar trabajo uso valor verdad"
    ),
    "fa": ("آباد اعلام امور بخش جريان جریان جناح حق خدمات راه روز زمان زمینه عمل فكر مردم نام وضع"),
    "fi": "aika aikaa apu asia asiat joukkoon kukka vuosi",
    "fr": (
        "dos droite début effet essai façon force gens mine mot naturel naturelle naturelles "
        "parole passé personnes pièce retour sein sujet tente valeur voie état"
    ),
    "he": "דרך",
    "hi": "घर वर्ग",
    "hu": "cikk cikkek cikkeket lehetőség év évek",
    "id": (
        "bagian bapak bekerja bulan cara hari ibu jawaban jumlah kasus keadaan keinginan masa "
        "masalah persoalan pertanyaan pihak rasa soal tahun tempat umum waktu"
    ),
    "it": (
        "anni anno anticipo attesa caso cima citta città comprare conclusione consiglio cortesia "
        "esempio forza futuro generale gente giorni giorno gruppo luogo mesi mezzo modo momento "
        "mondo nome ore paese peccato persone piedi posto presa registrazione scopo stati stato "
        "tempo titolo uomo vita"
    ),
    "ko": "구토하다 도착하다 시각 시간 아이 양자 전자 토하다",
    "mr": "काम माहिती पाटील",
    "nl": "vrij weer weg",
    "no": "arbeid folk makt måte navn part punkt rett slutt start tid tilstand verdi",
    "pl": "kierunku roku sposób",
    "pt": (
        "ano anos apoio caminho conselho corrente dia direita dúvida estado exemplo falta fim "
        "final forma grupo hora horas inicio local lugar maioria meses momento mês noite nome "
        "nível número obra pessoas poder ponto pontos posição povo quarto questão relação sistema "
        "tempo tipo trabalhar trabalho valor verdade viagem área"
    ),
    "ro": "acord drept halbă nevoie noroc spate timp vreme",
    "ru": (
        "белый вечер взгляд вид вода война вопрос времени время глаз год года году голова голос "
        "город дверь дело день деньги дом дорога друг душа жена женщина жизнь жить земля имя "
        "книга комната конец лицо любить люди мать машина место минута мир мира москва народ нога "
        "ночь окно отец писать плечо пол правда процентов путь работа работать ребенок россия "
        "рука русский свет сила слово случай советский стол сторона страна товарищ улица утро час "
        "часть человек"
    ),
    "sl": (
        "april avgust datum december februar gospa gospod januar julij junij leto maj marec mesec "
        "nedelja november oktober petek ponedeljek pravo primer september sobota sreda stran "
        "stvar torek četrtek"
    ),
    "sv": "beslut dag dagar dagarna dagen del delen höger sex vänster",
    "sw": "muda sauti watu",
    "th": "ผล วัน ส่ง",
    "tl": "panahon paraan",
    "tr": "iş kaynak yüz",
    "ur": "افراد تعذاد علاقوں علاقہ علاقے لوگ لوگوں گروپ",
    "vi": "bài bác bông cha cây căn nhà năm răng sạch tháng việc",
    "zh": "人们 光 区 地 秒 结果 当地 本地",
}
# The list for Malay is mostly the nouns of business news.
_REPLACED_IN_2 = {
    "ms": (
        "ada adalah akan amat antara apa apabila atas atau bagaimanapun bagi bahawa banyak baru "
        "bawah beberapa beliau belum berada berbanding berdasarkan berikutan berkaitan berkata "
        "berkenaan bersama boleh bukan dalam dan dapat dari daripada datang demikian dengan depan "
        "dua empat enam hadapan hanya hingga iaitu ialah ini itu jika juga kali kalangan kami "
        "kata katanya kedua kepada kerana ketika kini kita lagi lain lebih lepas lima luar mahu "
        "mana manakala masih melalui memandangkan mempunyai menerusi mengenai mengikut menjadi "
        "menjelang menurut mereka merupakan mungkin oleh pada paling para pelbagai perlu pertama "
        "pula ramai sahaja sama satu saya sebagai sebahagian sebanyak sebarang sebelum sebelumnya "
        "sebuah secara sedang sehingga sejak sekarang selain selama selepas seluruh semakin "
        "semasa sementara semua semula sendiri seorang sepanjang seperti serta setiap sini sudah "
        "supaya tanpa telah tentang terdapat terhadap termasuk tersebut terus tetapi tiada tidak "
        "tiga turut untuk walaupun yang di ia ke"
    ),
}


def word_list(language: str, version: int) -> set[str]:
    """Returns the function words of a language, as people write them."""
    words = set(ENGLISH_STOP_WORDS if language == "en" else stopwordsiso.stopwords(language))
    words.update(_ADDED.get(language, "").split())
    if version == 1:
        return words
    if language in _REPLACED_IN_2:
        return set(_REPLACED_IN_2[language].split())
    words.update(_ADDED_IN_2.get(language, "").split())
    return words.difference(_REMOVED_IN_2.get(language, "").split())
