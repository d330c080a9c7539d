"""What search and routing know about words before they have seen any store. Model-written."""

# Stop words carry little meaning: a query weighs them low but keeps them. They have no accents.
_ENGLISH = """
a about after again against all also am an and any are arent as at be because been before being
between both but by can cannot cant could couldnt did didnt do does doesnt doing dont during each
for from further had has hasnt have havent having he her here hers him his how i if im in into is
isnt it its itself ive just may me might more most must my no nor not now of on once onto or other
our ours own please same shall she should shouldnt so some such than that the their theirs them
then there these they this those through to too until upon us very was wasnt we were weve what when
where whether which while who whom whose why will with within wont would wouldnt you your youre
yours
"""
# Left out of the other lists: words that also mean something in English or to a programmer.
_GERMAN = """
aber als auch auf aus bei das dass dem den der des die diese dieser dieses durch ein eine einem
einen einer eines fur ich ist mit nach nicht noch oder sich sie sind uber und vom von warum wenn
werden wie wir wird zu zum zur
"""
_ROMANCE = """
al au aux avec ce ces cette che como con dans de del della el elle en es est esta este et il je la
las le les lo los mais nao ne nous ou para pas por pour pourquoi qu que qui se ses sont sur um uma
un una une uno vous
"""
_RUSSIAN = """
а без бы был была были было в во вы да для до его ее если же за и из или их к как ко когда ли мы на
не нет но о об он она они от по почему при с со так то у уже что чтобы это этот я
"""

STOP_WORDS = frozenset(f"{_ENGLISH} {_GERMAN} {_ROMANCE} {_RUSSIAN}".split())


# They make a request without naming its subject.
FILLER = """
able across actually add afterwards ago almost along already although always among another anybody
anyone anything anyway anywhere around ask away back bad basically became began behind beside
besides best better big bigger biggest bit bought broke brought built came cheers chose chosen
clearer come cool could couple currently day done down earlier easier eight either eleven else
enough even ever every everybody everyone everything everywhere exactly explain faster fastest fell
felt fewer fifty fine first five fix forever found four gave get give given go going gone good got
great happen harder heard held hello help here hey hi higher however hundred idea instead keep kept
kind knew know known larger largest last later latest least left less let lets like little ll longer
look lot lower made make many maybe mean meant meanwhile million much nearly need neither never new
newer newest next nice nine nobody none nothing nowhere off often ok okay old older oldest one only
otherwise out over paid per perhaps pretty probably put quick quickly quite ran rather really right
said sat saw say see seem seen sent seven several shorter show shown simpler since six slower small
smaller smallest somebody someone something sometimes somewhere soon sorry sort spent still stood
stuff suddenly sure take taken tell ten thank thanks therefore thing think thirty though thought
thousand three today together told tomorrow took toward towards try twelve twenty two under unless
up use used using via want way well went whatever whenever wherever whichever without won wonder
work worse worst written wrote yes yesterday yet
comment quoi quel quelle faire fait peut peux veux merci bonjour sans tout tous plus deja jamais
cual hacer hay puedo puede quiero gracias hola pero mas muy todo cuando donde favor
bitte danke kann kannst muss soll habe haben hat machen mal nur schon immer wo es im um dir mir
можно нужно надо пожалуйста спасибо сделай сделать какой какие где мне нам есть очень
怎么 如何 什么 为什 这个 那个 一个 我们 可以 需要 帮我 一下 请问 谢谢 没有 不要 使用 问题 时候
니다 습니 합니 세요 해주 주세 하는 에서 으로 어떻 떻게 하나 나요 한다 된다 있다 해요 해줘
"""

# Everyday words, and those that any programming prompt may hold. They often mean something else
# than they do in a topic, so one alone says little.
COMMON = """
accept access account action active address agent air allow amount android animal answer api app
appear application apply approach area argument arm array art article assert async attach attribute
author auto automatic available average avoid background bag balance ball band bank bar base basic
batch bed begin behavior behaviour bill bind bird black blank block blog blue board boat body bold
book boolean border bottom box boy branch break bridge bring broken brown browser budget buffer bug
build bump business busy button buy byte cake call camera cancel capital car card care carry case
cat catch category cause cell center centre chain change channel chapter char character charge chart
chat check child children choose circle city class clean clear cli click client clock close cloud
code coffee cold collection color colour column command common company compare complete component
compute condition config configuration connect console const constant contact contain container
content context continue control convention convert cook cookie copy core corner correct cost count
country course cover crash create cross current cursor custom customer cut cycle dark data date dead
debug decide decision deep default define delete deliver describe description design detail dev
develop device dialog dict dictionary difference different direct directory disable display div doc
document dog door double download draft draw drink drive driver drop dry early easy eat edge edit
editor effect element email empty enable end engine english enter entry environment equal error
event example exception exist exit expect export extension extra face factory fail failure fall
false family fast feature feed feel fetch field figure file fill film filter final find finish fire
fit flag flat float floor flow focus folder follow font food foot footer force fork form format
forward frame free fresh friday friend front full function game garden gate general generate generic
girl global grade graph green grey grid ground group grow guard guide half hand handle handler hard
hash head header health hear heart heavy height helper hide high history hit hold hole holiday home
hook host hot hour house html human icon id image implement import improve include increase index
info information inline input insert inside install instance int integer interface internal issue
item java javascript job join json jump key keyboard kill kitchen label land language large late
launch layer layout lead learn leave leg length letter level library life light limit line link list
listen live load local location lock log logic long loop lose lost love low machine mail main major
man manage manager manual map margin mark market master match matter max measure media meeting
member memory men menu merge message method middle min minor minute miss mobile mode model module
moment monday money month morning mount mouse move movie multiple music name native network night
node normal note notice null number object office open operation option order original output
outside overview owner pack package pad page paint pair panel paper paragraph parameter parent park
parse part party pass past paste patch path pattern pay people person phone photo pick picture piece
pin pipe place plain plan plant platform play player plot point policy pool pop port position post
power practice prefer prepare present press prevent preview price print private problem process
produce product profile program project promise prompt property provide public pull push python
query question queue quote race raise random range rate raw reach read readme ready real reason
receive recent record red reduce refactor reference refresh region register regular release remember
remote remove rename render repeat replace reply repo report repository request require reset
resolve resource response rest result return review ring road rock role roll room root round route
row rule run safe sale sample saturday save scale scene school scope score screen script scroll
search season seat second section seed select sell send sentence separate serve server service
session set setting setup shape share sheet shell shift ship shop short shortcut side sign signal
simple single site size skip sleep slide slot slow software song sound source space spec special
speed spell split spring square stack staff stage stand standard star start state statement static
status stay step stock stop store story stream street string strong structure student study style
subject submit summary summer sunday support switch symbol sync system tab table tag talk target
task team template term terminal test text theme third thread throw thursday ticket time tip title
token tool top topic total touch town trace track traffic train travel tree trigger trip true
tuesday turn twice type typescript typo unit unused update upgrade upload url user util valid value
var variable version video view visit voice volume wait walk wall warn warning watch water weather
web website wednesday week weight wheel white whole wide width win window winter wire woman women
word worker world wrap write wrong year yellow zero zone
"""

# Terms of a trade that are ordinary words too. One counts, unless the prompt is about other things.
AMBIGUOUS = """
abort adapter alert algorithm alias allocate anchor angle annotate apple archive arrow artifact
asset assign audit backend badge bake banner barrier beam bean bell bench benchmark binary blade
blend blob boost boot bot bounce bound brand breaker broker bubble bucket bullet bundle burn burst
bus cable cache calendar callback canary canvas cap capture cargo carrier cart cascade cast checkout
chunk circuit claim clip clone cluster codebase collapse collision commit compact compile compose
compress concurrent consumer contract contrast courier crate crawl credit crop crown cube curl dash
dashboard decay deck decode delay deposit deprecate desk diff digest discount dispatch dock domain
dot drain drift drill dump dust echo elastic embed encode endpoint enum escape experiment explore
extract fabric fade fan farm fault fence fiber flash flask fleet flip flush fly fold forge fragment
framework freeze frontend fuel fuse gap garbage gateway gauge gear gem ghost git glass globe glue
gold grant gutter halt hammer harness harvest heap heat helm hint hop horizon hub ice identity
inject ink invoke iron island jar jet journal kernel keyword knob ladder lake lambda lamp lane latch
lazy leaf leak lease ledger lens lift loader lookup mask matrix mesh metadata meter mine mirror mix
mock monitor moon motion mute namespace navigate nest net noise notebook oil optimise optimize
orange orbit outlet overflow override palette parallel parcel partition passport payload peak peer
pen permit pie pilot pipeline pitch pivot pixel placeholder plane plate plug plugin pod pointer poll
portal pot prefix priority probe producer promote proof protocol prototype pulse pump purge rack
radio raft rail rain rank react recipe recover regex relay remind repair replay reserve retain
ribbon rocket rotate rubber ruby runner runtime rust salt sandbox scan schedule schema scrape
scratch screenshot seal secret segment sequence serialize shadow shard shelf shield shrink silence
singleton sink skeleton sketch slack slice smoke snake snap snapshot socket spark spider spike spin
sprint stamp steam stem stick stone storm strip stripe struct stub subscribe subscription suffix sun
surface swap sweep swift tail tank tap tape tenant threshold tick tide tier tile timer timestamp
toast toggle tower transform transition trap tray trim trunk tube tune tunnel tuple valve vault
vector vendor verbose wallet wave whitespace widget wild wind wing wizard wood workflow workspace
yarn yield zoom
"""

# The rest of plain English. What is in none of these lists is taken for a name or a technical term.
PLAIN = """
ability absolute abstract abuse academic accent accident accurate achieve acknowledge act actor
addition adjust admin admit adult advance advantage advice advise affect afford afraid afternoon age
agency agenda agree ahead aim alarm album align alive alone alternative amazing analyse analyze
ancient angry announce annual anonymous apart apology apparent appeal appropriate approve argue
arrange arrive artist aspect assist associate assume attack attempt attend attention attitude
attract audience autumn award aware awful baby bare bargain basket bath battery battle beach bear
beat beautiful beer behave belief believe belong belt bend benefit bet beyond bike birth birthday
bite blame blind blood blow bone bonus boring borrow boss bother bottle bowl brace bracket brain
brake brave bread breakfast breath brief bright broad brother brush bunch butter cabinet calculate
calm camp campaign candidate capable capacity career carpet cash casual ceiling celebrate certain
chair challenge champion chance charity chase cheap cheat cheese chest chicken chief chip choice
church cinema circumstance citizen clarify classic clever climate climb clinic closure cloth club
clue coach coast coat coin colleague college combine comfort comma commercial committee communicate
community compete competition complain complex complicated concept concern conclude conference
confident confirm conflict confuse consequence consider consist construct consult contest contribute
convenient conversation convince corporate cottage council counter courage court cousin craft crazy
cream creative crew crime crisis critical crowd cry culture cup cure curious curve daily damage
dance danger daughter deadline deal dear death debate debt decade decent declare decline decorate
decrease defeat defend definition degree deliberate demand demo demonstrate deny department depend
depth derive desert deserve desire destroy detect determine diagram diary diet difficult dig digit
dinner dirty disagree disappear disaster discover discuss disease dish dismiss distance distinct
distribute district disturb divide doctor doubt dozen drag drama dream dress drug due duplicate duty
eager ear earn earth east economy educate efficient effort egg elect electric elegant eliminate
emergency emotion emphasis employ encourage enemy energy engage enjoy enormous ensure entertain
entire entrance equipment equivalent essay essential establish estimate evaluate evening evidence
evil exam examine excellent exchange excite exclude excuse execute exercise exhibit expand expense
expert expire expose express extend extreme eye facility fact factor faith familiar famous fancy
fashion fat father favour favourite fear fee female festival fiction fight finance finger firm fish
flight flood flower fog fool football forecast foreign forest forget forgive formal formula fortune
foundation fraction freedom frequent fruit fun fund funny furniture future gain gallery garage gas
gather gentle gift glad goal golf govern grab grammar grand graphic grass guarantee guess guest
guilty guitar gun habit hair hall hang happy harm hate headline heaven hero hesitate hill hire hobby
honest hope horse hospital hotel huge hungry hunt hurry hurt husband ideal identify ignore ill
illegal illustrate imagine immediate impact impossible impress incident income indent independent
indicate individual industry influence inherit initial injure inner innocent inspect inspire instant
instruct instrument insurance intend interest interpret interrupt interview introduce invent invert
invest investigate invite involve iterate jacket joke journey joy judge juice junior justice keen
kick kid king kiss knee knife knock knowledge lab labour lack lady laptop laugh law lawyer lay
leader league lean lecture legal lend lesson liberal lie literal literature loan lonely loose loud
luck lunch mad magazine magic maintain male mass mate material math meal meat medical medicine
medium mental mention mess metal mild military milk mind minimum minister mission mistake modern
modify mood moral mother motor mountain mouth museum mystery narrow nation natural nature neat
necessary neck negative negotiate neighbour nerve neutral news newspaper noon north nose novel nurse
obey observe obtain obvious occasion occupy occur ocean odd offer official opinion opponent
opportunity oppose opposite ordinary organise organize outcome outline overall owe pace pain palace
panic parenthesis participate particular partner passage passenger passion patience patient pause
peace penalty pencil percent perfect perform period permanent permission persuade pet phase
philosophy phrase physical piano pig pile pink pity pizza planet plastic pleasant plenty pocket poem
poet police polish polite politics poor popular population portion possess possible potato potential
pound praise pray precise predict pregnant preserve president pressure pretend previous pride
primary prince principle prior prison prize procedure proceed profession professor profit progress
prohibit proper proportion propose prospect protect protest proud prove pub publish punish pupil
purchase pure purple purpose pursue puzzle qualify quality quantity quarter queen quiet quiz rare
reader realise realistic reality recall recognise recognize recommend recursion reflect reform
refuse regard regret reject relate relation relative relax relevant reliable relief religion rely
remain remark rent represent reputation rescue research resident resist respect respond restaurant
restrict retire reuse reveal reverse revise reward rewrite rhythm rice rich ride rise risk rival
river rob romantic roof rope rough routine royal rude ruin rural rush sad sail salad salary sand
sandwich satisfy sauce scare scheme science scream sea sector secure seek seize senior sense
sensible sensitive series serious settle shade shake shallow shame sharp shelter shine shirt shock
shoe shoot shoulder shout shower shut shy sick sight signature significant silent silly silver
similar simplify sing sister sit situation skill skin sky slight slip smart smell smile smooth
snippet snow soap social society sock soft soil soldier solid solution solve son soul soup south
spare speak species specific specify speech spend spirit spoil sport spot spread stair stare station
statistics steady steal steel steer stomach straight strange strategy strength stress stretch strict
strike struggle stuck studio stupid substance substitute subtle subtract succeed success sugar
suggest suit sum summarise summarize supply suppose surprise surround survey survive suspect suspend
sweet swim swing syntax tackle tale talent tall taste tax taxi tea teach tear technical technique
technology teeth telephone television temperature temporary tend tennis tense terrible territory
theatre theory thick thin thorough threat tidy tie tight tiny tired toe toilet tomato tone tongue
tonight tough tour towel toy trade tradition tragedy transfer translate transport treat trend trial
trick trouble truck trust truth tutorial twist typical ugly ultimate uncle understand undo
unexpected uniform union unique universe university unknown unusual upper upset urban urge urgent
usage usual vacation vague valley variant variety various vast vegetable vehicle verify victim
victory village violent virtual visible vision visual vital vote wage wake wander war warm wash
waste weak wealth weapon wear wedding weekend weigh weird welcome west wet whisper wife wine winner
wipe wise wish witness worry worth wound yard young youth
"""

# For search, a group between commas for each meaning.
SEARCH_SYNONYMS = """
directory folder dir, subdirectory subfolder subdir, delete remove erase, show display print,
create make, find search locate, run execute, start launch, stop terminate kill, change modify,
bug defect, error failure exception, upgrade update bump, configuration config setting,
repository repo, database db, documentation doc, environment env, application app,
authentication auth, dependency dep, argument parameter param arg, option flag, package pkg,
temporary temp tmp, production prod, kubernetes k8s, javascript js, typescript ts,
postgresql postgres,
image picture photo, large big, larger bigger greater, smaller less, entire whole, maximum max,
minimum min, message msg, information info, library lib, symlink symbolic, save store, check verify,
zero 0, one 1, two 2, three 3, four 4, five 5, six 6, seven 7, eight 8, nine 9, ten 10
"""

# The words of any conversation about any work.
EVERYDAY = """
able actually add agree ahead almost already alright always another answer anything anyway apply
approach ask away back bad begin best better big bit break bring call care carry case change check
choose clean clear close code come comment commit compute confident continue correct couple create
day describe description detail diff different done easy edit either else end enough even ever every
everything everywhere exactly example explain fail far fast feel file find fine finish first fix
focus follow forget function generate get give go going good got great guess happen hello help
helper hi hold idea implement improve instead issue keep know last later leave left less let like
line little long look lot made make many matter maybe mean mind minute moment move much name need
never new next nice nothing number off ok okay old one open option otherwise out over part perfect
perfectly pick place plan point possible probably problem proceed push put question quick quickly
quite rather read ready really redo refactor remove rename rest result revert review right run said
say second see seem set short shorter show simple simpler simply since small something soon sorry
sound start step still stop stuff suggest summarize summary sure take talk task tell ten test text
thank thing think third thought three time title today tomorrow try turn two understand undo update
use version wait want way week well whatever whichever without word work write wrong yeah year yes
yesterday yet
"""

# For routing, a line for each meaning. A prompt's word also finds the others, at a discount.
SYNONYMS = """
db database sql
k8s kubernetes kubectl
postgres postgresql psql
auth authentication login signin logout signout
a11y accessibility
i18n l10n internationalization internationalisation localization localisation translation
perf performance slow latency sluggish
deploy deployment rollout
rollback revert
dep dependency
env environment
config configuration
doc documentation
prod production
secret credential password
vuln vulnerability cve
flaky flake intermittent unstable
cert certificate tls ssl
backup restore
alert alarm pager oncall
outage incident downtime
billing invoice payment
timezone tz utc
lint linter formatter
js javascript
ts typescript
pii gdpr privacy
"""
