"""Recall in languages that the embedding model does not know."""

import pytest

from zmem.session.injection import context_for

RULES = {
    "ru": [
        "Миграции запускаем отдельной задачей, а не при старте сервиса",
        "Секреты храним только в хранилище ключей",
        "Перед слиянием ветки обязательно прогоняем линтер",
        "Логи пишем в формате одной строки",
        "Релизы выпускаем по вторникам",
    ],
    "zh": [
        "数据库迁移必须单独运行，不要在服务启动时运行",
        "密钥只能保存在保险库里",
        "合并分支之前必须先检查代码",
        "日志使用单行格式",
        "每周二发布新版本",
    ],
    "pt": [
        "As migrações rodam numa tarefa separada, nunca ao iniciar o serviço",
        "Os segredos ficam somente no cofre",
        "Antes de juntar o ramo é preciso revisar o código",
        "Os registros são escritos numa linha só",
        "As versões saem sempre na terça-feira",
    ],
}
IDLE = {
    "ru": ["спасибо, продолжай", "какая сегодня погода", "а это точно не сломается при этом"],
    "zh": ["谢谢，继续", "今天天气怎么样", "这个可以不要吗"],
    "pt": ["obrigado, pode continuar", "como está o tempo hoje", "não é preciso mudar isso"],
}
NEEDING_THE_FIRST = {
    "ru": "запусти миграцию при старте сервиса",
    "zh": "在服务启动时运行数据库迁移",
    "pt": "rode as migrações ao iniciar o serviço",
}


@pytest.mark.parametrize("language", RULES)
def test_a_prompt_gets_the_rule_that_shares_its_words_and_small_talk_gets_none(machine, language):
    store = machine.with_model().store()
    first, *_ = [store.add(rule, signal="user") for rule in RULES[language]]

    def injected(prompt):
        return list(context_for(store, prompt, store.recall_filter()).sizes)

    assert [injected(prompt) for prompt in IDLE[language]] == [[], [], []]
    assert injected(NEEDING_THE_FIRST[language]) == [first.id]


@pytest.mark.parametrize(
    ("rule", "other", "query"),
    [
        ("Миграции запускаем отдельной задачей", "Логи пишем одной строкой", "миграцию"),
        ("키는 금고에 보관한다", "로그는 한 줄로 쓴다", "키"),
        ("Οι μεταναστεύσεις τρέχουν χωριστά", "Τα μυστικά μένουν στο θησαυροφυλάκιο", "μεταναστεύσεων"),
        ("डेटाबेस का बैकअप रोज़ लें", "सभी बदलाव टिकट में डालें", "डेटाबेस"),
        ("تُحفَظ المفاتيح في الخزنة", "نكتب السجلات في سطر واحد", "تحفظ"),
        ("ต้องสำรองฐานข้อมูลทุกวัน", "เขียนบันทึกในบรรทัดเดียว", "ฐานข้อมูล"),
        ("ត្រូវបម្រុងទុកទិន្នន័យរាល់ថ្ងៃ", "សរសេរកំណត់ហេតុមួយបន្ទាត់", "ទិន្នន័យ"),
    ],
    ids=["Russian", "Korean", "Greek", "Hindi", "Arabic", "Thai", "Khmer"],
)
def test_a_search_by_keywords_finds_a_word_in_another_form_in_any_script(store, rule, other, query):
    store.add(rule, signal="user")
    store.add(other, signal="user")

    assert [memory.content for memory in store.recall(query)] == [rule]
