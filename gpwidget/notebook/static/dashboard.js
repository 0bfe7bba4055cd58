"use strict";var gpwidget=(()=>{var pe=Object.defineProperty;var Wo=Object.getOwnPropertyDescriptor;var Bo=Object.getOwnPropertyNames;var Xo=Object.prototype.hasOwnProperty;var jo=(t,n)=>{for(var e in n)pe(t,e,{get:n[e],enumerable:!0})},Zo=(t,n,e,r)=>{if(n&&typeof n=="object"||typeof n=="function")for(let i of Bo(n))!Xo.call(t,i)&&i!==e&&pe(t,i,{get:()=>n[i],enumerable:!(r=Wo(n,i))||r.enumerable});return t};var Go=t=>Zo(pe({},"__esModule",{value:!0}),t);var zl={};jo(zl,{render:()=>Oo,renderStill:()=>Yl});function d(t,n="",...e){let r=document.createElement(t);return n&&(r.className=n),r.append(...e),r}function D(t,n){t.textContent!==n&&(t.textContent=n)}function Dt(t,n,e="gp-button"){let r=d("button",e,t);return r.type="button",r.addEventListener("click",n),r}function Y(){let t;return(...n)=>{let e=JSON.stringify(n),r=e!==t;return t=e,r}}function ge(t,n){let e=d("select","gp-select");e.ariaLabel=t,e.addEventListener("change",()=>n(e.value));let r=Y();function i(o,a){r(o)&&e.replaceChildren(...o.map(([s,c])=>new Option(c,s))),e.value!==a&&(e.value=a)}return{node:e,set:i}}function Nn(t,n,e){let r=n.map(([a,s,c])=>{let u=Dt(s,()=>e(a),"");return u.dataset.help=c,u}),i=d("span","gp-toggle",...r);i.role="group",i.ariaLabel=t;function o(a){for(let[s,c]of r.entries())c.ariaPressed=`${n[s][0]===a}`}return{node:i,set:o}}function Tt(t,n){return t.dataset.help=n,t.tabIndex=0,t.setAttribute("aria-description",n),t}function at(t,n,e){return Tt(d("span","gp-key",d("i",`gp-swatch-${t}`),n),e)}function Ct(t,n){let e=d("span","gp-heading",n),r=d("div","gp-panel-head",e),i=d("div","gp-panel-body"),o=d("div","gp-pending"),a=d("section","gp-panel",r,i,o);a.dataset.panel=t,a.ariaLabel=n;function s(c,u){a.hidden=!c&&!u,i.hidden=!c,o.hidden=c,D(o,u??"")}return{node:a,head:r,heading:e,body:i,show:s}}function St(t,n){return t==null||n==null?NaN:t<n?-1:t>n?1:t>=n?0:NaN}function Qo(t,n){return t==null||n==null?NaN:n<t?-1:n>t?1:n>=t?0:NaN}function En(t){let n,e,r;t.length!==2?(n=St,e=(s,c)=>St(t(s),c),r=(s,c)=>t(s)-c):(n=t===St||t===Qo?t:Ko,e=t,r=t);function i(s,c,u=0,f=s.length){if(u<f){if(n(c,c)!==0)return f;do{let l=u+f>>>1;e(s[l],c)<0?u=l+1:f=l}while(u<f)}return u}function o(s,c,u=0,f=s.length){if(u<f){if(n(c,c)!==0)return f;do{let l=u+f>>>1;e(s[l],c)<=0?u=l+1:f=l}while(u<f)}return u}function a(s,c,u=0,f=s.length){let l=i(s,c,u,f-1);return l>u&&r(s[l-1],c)>-r(s[l],c)?l-1:l}return{left:i,center:a,right:o}}function Ko(){return 0}function Jo(t){return t===null?NaN:+t}var cr=En(St),lr=cr.right,Bl=cr.left,Xl=En(Jo).center;var jl=fr(hr),Zl=fr(ta);function fr(t){return function(n,e,r=e){if(!((e=+e)>=0))throw new RangeError("invalid rx");if(!((r=+r)>=0))throw new RangeError("invalid ry");let{data:i,width:o,height:a}=n;if(!((o=Math.floor(o))>=0))throw new RangeError("invalid width");if(!((a=Math.floor(a!==void 0?a:i.length/o))>=0))throw new RangeError("invalid height");if(!o||!a||!e&&!r)return n;let s=e&&t(e),c=r&&t(r),u=i.slice();return s&&c?(Zt(s,u,i,o,a),Zt(s,i,u,o,a),Zt(s,u,i,o,a),Gt(c,i,u,o,a),Gt(c,u,i,o,a),Gt(c,i,u,o,a)):s?(Zt(s,i,u,o,a),Zt(s,u,i,o,a),Zt(s,i,u,o,a)):c&&(Gt(c,i,u,o,a),Gt(c,u,i,o,a),Gt(c,i,u,o,a)),n}}function Zt(t,n,e,r,i){for(let o=0,a=r*i;o<a;)t(n,e,o,o+=r,1)}function Gt(t,n,e,r,i){for(let o=0,a=r*i;o<r;++o)t(n,e,o,o+a,r)}function ta(t){let n=hr(t);return(e,r,i,o,a)=>{i<<=2,o<<=2,a<<=2,n(e,r,i+0,o+0,a),n(e,r,i+1,o+1,a),n(e,r,i+2,o+2,a),n(e,r,i+3,o+3,a)}}function hr(t){let n=Math.floor(t);if(n===t)return na(t);let e=t-n,r=2*t+1;return(i,o,a,s,c)=>{if(!((s-=c)>=a))return;let u=n*o[a],f=c*n,l=f+c;for(let h=a,p=a+f;h<p;h+=c)u+=o[Math.min(s,h)];for(let h=a,p=s;h<=p;h+=c)u+=o[Math.min(s,h+f)],i[h]=(u+e*(o[Math.max(a,h-l)]+o[Math.min(s,h+l)]))/r,u-=o[Math.max(a,h-f)]}}function na(t){let n=2*t+1;return(e,r,i,o,a)=>{if(!((o-=a)>=i))return;let s=t*r[i],c=a*t;for(let u=i,f=i+c;u<f;u+=a)s+=r[Math.min(o,u)];for(let u=i,f=o;u<=f;u+=a)s+=r[Math.min(o,u+c)],e[u]=s/n,s-=r[Math.max(i,u-c)]}}function At(t,n){let e,r;if(n===void 0)for(let i of t)i!=null&&(e===void 0?i>=i&&(e=r=i):(e>i&&(e=i),r<i&&(r=i)));else{let i=-1;for(let o of t)(o=n(o,++i,t))!=null&&(e===void 0?o>=o&&(e=r=o):(e>o&&(e=o),r<o&&(r=o)))}return[e,r]}var ea=Array.prototype,Gl=ea.slice;var ra=Math.sqrt(50),ia=Math.sqrt(10),oa=Math.sqrt(2);function Rn(t,n,e){let r=(n-t)/Math.max(0,e),i=Math.floor(Math.log10(r)),o=r/Math.pow(10,i),a=o>=ra?10:o>=ia?5:o>=oa?2:1,s,c,u;return i<0?(u=Math.pow(10,-i)/a,s=Math.round(t*u),c=Math.round(n*u),s/u<t&&++s,c/u>n&&--c,u=-u):(u=Math.pow(10,i)*a,s=Math.round(t/u),c=Math.round(n/u),s*u<t&&++s,c*u>n&&--c),c<s&&.5<=e&&e<2?Rn(t,n,e*2):[s,c,u]}function Pn(t,n,e){if(n=+n,t=+t,e=+e,!(e>0))return[];if(t===n)return[t];let r=n<t,[i,o,a]=r?Rn(n,t,e):Rn(t,n,e);if(!(o>=i))return[];let s=o-i+1,c=new Array(s);if(r)if(a<0)for(let u=0;u<s;++u)c[u]=(o-u)/-a;else for(let u=0;u<s;++u)c[u]=(o-u)*a;else if(a<0)for(let u=0;u<s;++u)c[u]=(i+u)/-a;else for(let u=0;u<s;++u)c[u]=(i+u)*a;return c}function $n(t,n,e){return n=+n,t=+t,e=+e,Rn(t,n,e)[2]}function hn(t,n,e){n=+n,t=+t,e=+e;let r=n<t,i=r?$n(n,t,e):$n(t,n,e);return(r?-1:1)*(i<0?1/-i:i)}function st(t,n){let e;if(n===void 0)for(let r of t)r!=null&&(e<r||e===void 0&&r>=r)&&(e=r);else{let r=-1;for(let i of t)(i=n(i,++r,t))!=null&&(e<i||e===void 0&&i>=i)&&(e=i)}return e}function Nt(t,n,e){t=+t,n=+n,e=(i=arguments.length)<2?(n=t,t=0,1):i<3?1:+e;for(var r=-1,i=Math.max(0,Math.ceil((n-t)/e))|0,o=new Array(i);++r<i;)o[r]=t+r*e;return o}function pr(t,n=St){let e,r=!1;if(n.length===1){let i;for(let o of t){let a=n(o);(r?St(a,i)<0:St(a,a)===0)&&(e=o,i=a,r=!0)}}else for(let i of t)(r?n(i,e)<0:n(i,i)===0)&&(e=i,r=!0);return e}var Ql=aa(Math.random);function aa(t){return function(e,r=0,i=e.length){let o=i-(r=+r);for(;o;){let a=t()*o--|0,s=e[o+r];e[o+r]=e[a+r],e[a+r]=s}return e}}var de="http://www.w3.org/1999/xhtml",gr={svg:"http://www.w3.org/2000/svg",xhtml:de,xlink:"http://www.w3.org/1999/xlink",xml:"http://www.w3.org/XML/1998/namespace",xmlns:"http://www.w3.org/2000/xmlns/"};function dr(t){var n=t+="",e=n.indexOf(":");return e>=0&&(n=t.slice(0,e))!=="xmlns"&&(t=t.slice(e+1)),gr.hasOwnProperty(n)?{space:gr[n],local:t}:t}function sa(t){return function(){var n=this.ownerDocument,e=this.namespaceURI;return e===de&&n.documentElement.namespaceURI===de?n.createElement(t):n.createElementNS(e,t)}}function ua(t){return function(){return this.ownerDocument.createElementNS(t.space,t.local)}}function ye(t){var n=dr(t);return(n.local?ua:sa)(n)}function ca(){}function mr(t){return t==null?ca:function(){return this.querySelector(t)}}function la(t){typeof t!="function"&&(t=mr(t));for(var n=this._groups,e=n.length,r=new Array(e),i=0;i<e;++i)for(var o=n[i],a=o.length,s=r[i]=new Array(a),c,u,f=0;f<a;++f)(c=o[f])&&(u=t.call(c,c.__data__,f,o))&&("__data__"in c&&(u.__data__=c.__data__),s[f]=u);return new G(r,this._parents)}function fa(t){return t==null?[]:Array.isArray(t)?t:Array.from(t)}function ha(){return[]}function pa(t){return t==null?ha:function(){return this.querySelectorAll(t)}}function ga(t){return function(){return fa(t.apply(this,arguments))}}function da(t){typeof t=="function"?t=ga(t):t=pa(t);for(var n=this._groups,e=n.length,r=[],i=[],o=0;o<e;++o)for(var a=n[o],s=a.length,c,u=0;u<s;++u)(c=a[u])&&(r.push(t.call(c,c.__data__,u,a)),i.push(c));return new G(r,i)}function ma(t){return function(){return this.matches(t)}}function yr(t){return function(n){return n.matches(t)}}var ya=Array.prototype.find;function xa(t){return function(){return ya.call(this.children,t)}}function _a(){return this.firstElementChild}function ba(t){return this.select(t==null?_a:xa(typeof t=="function"?t:yr(t)))}var wa=Array.prototype.filter;function va(){return Array.from(this.children)}function Ma(t){return function(){return wa.call(this.children,t)}}function ka(t){return this.selectAll(t==null?va:Ma(typeof t=="function"?t:yr(t)))}function Ta(t){typeof t!="function"&&(t=ma(t));for(var n=this._groups,e=n.length,r=new Array(e),i=0;i<e;++i)for(var o=n[i],a=o.length,s=r[i]=[],c,u=0;u<a;++u)(c=o[u])&&t.call(c,c.__data__,u,o)&&s.push(c);return new G(r,this._parents)}function xr(t){return new Array(t.length)}function Ca(){return new G(this._enter||this._groups.map(xr),this._parents)}function Ln(t,n){this.ownerDocument=t.ownerDocument,this.namespaceURI=t.namespaceURI,this._next=null,this._parent=t,this.__data__=n}Ln.prototype={constructor:Ln,appendChild:function(t){return this._parent.insertBefore(t,this._next)},insertBefore:function(t,n){return this._parent.insertBefore(t,n)},querySelector:function(t){return this._parent.querySelector(t)},querySelectorAll:function(t){return this._parent.querySelectorAll(t)}};function Sa(t){return function(){return t}}function Aa(t,n,e,r,i,o){for(var a=0,s,c=n.length,u=o.length;a<u;++a)(s=n[a])?(s.__data__=o[a],r[a]=s):e[a]=new Ln(t,o[a]);for(;a<c;++a)(s=n[a])&&(i[a]=s)}function Na(t,n,e,r,i,o,a){var s,c,u=new Map,f=n.length,l=o.length,h=new Array(f),p;for(s=0;s<f;++s)(c=n[s])&&(h[s]=p=a.call(c,c.__data__,s,n)+"",u.has(p)?i[s]=c:u.set(p,c));for(s=0;s<l;++s)p=a.call(t,o[s],s,o)+"",(c=u.get(p))?(r[s]=c,c.__data__=o[s],u.delete(p)):e[s]=new Ln(t,o[s]);for(s=0;s<f;++s)(c=n[s])&&u.get(h[s])===c&&(i[s]=c)}function Ra(t){return t.__data__}function $a(t,n){if(!arguments.length)return Array.from(this,Ra);var e=n?Na:Aa,r=this._parents,i=this._groups;typeof t!="function"&&(t=Sa(t));for(var o=i.length,a=new Array(o),s=new Array(o),c=new Array(o),u=0;u<o;++u){var f=r[u],l=i[u],h=l.length,p=Ea(t.call(f,f&&f.__data__,u,r)),g=p.length,y=s[u]=new Array(g),w=a[u]=new Array(g),_=c[u]=new Array(h);e(f,l,y,w,_,p,n);for(var b=0,T=0,k,v;b<g;++b)if(k=y[b]){for(b>=T&&(T=b+1);!(v=w[T])&&++T<g;);k._next=v||null}}return a=new G(a,r),a._enter=s,a._exit=c,a}function Ea(t){return typeof t=="object"&&"length"in t?t:Array.from(t)}function Pa(){return new G(this._exit||this._groups.map(xr),this._parents)}function La(t,n,e){var r=this.enter(),i=this,o=this.exit();return typeof t=="function"?(r=t(r),r&&(r=r.selection())):r=r.append(t+""),n!=null&&(i=n(i),i&&(i=i.selection())),e==null?o.remove():e(o),r&&i?r.merge(i).order():i}function Da(t){for(var n=t.selection?t.selection():t,e=this._groups,r=n._groups,i=e.length,o=r.length,a=Math.min(i,o),s=new Array(i),c=0;c<a;++c)for(var u=e[c],f=r[c],l=u.length,h=s[c]=new Array(l),p,g=0;g<l;++g)(p=u[g]||f[g])&&(h[g]=p);for(;c<i;++c)s[c]=e[c];return new G(s,this._parents)}function Ia(){for(var t=this._groups,n=-1,e=t.length;++n<e;)for(var r=t[n],i=r.length-1,o=r[i],a;--i>=0;)(a=r[i])&&(o&&a.compareDocumentPosition(o)^4&&o.parentNode.insertBefore(a,o),o=a);return this}function Ua(t){t||(t=Ha);function n(l,h){return l&&h?t(l.__data__,h.__data__):!l-!h}for(var e=this._groups,r=e.length,i=new Array(r),o=0;o<r;++o){for(var a=e[o],s=a.length,c=i[o]=new Array(s),u,f=0;f<s;++f)(u=a[f])&&(c[f]=u);c.sort(n)}return new G(i,this._parents).order()}function Ha(t,n){return t<n?-1:t>n?1:t>=n?0:NaN}function Fa(){var t=arguments[0];return arguments[0]=this,t.apply(null,arguments),this}function Oa(){return Array.from(this)}function qa(){for(var t=this._groups,n=0,e=t.length;n<e;++n)for(var r=t[n],i=0,o=r.length;i<o;++i){var a=r[i];if(a)return a}return null}function Ya(){let t=0;for(let n of this)++t;return t}function za(){return!this.node()}function Va(t){for(var n=this._groups,e=0,r=n.length;e<r;++e)for(var i=n[e],o=0,a=i.length,s;o<a;++o)(s=i[o])&&t.call(s,s.__data__,o,i);return this}function Wa(t){return function(){this.removeAttribute(t)}}function Ba(t){return function(){this.removeAttributeNS(t.space,t.local)}}function Xa(t,n){return function(){this.setAttribute(t,n)}}function ja(t,n){return function(){this.setAttributeNS(t.space,t.local,n)}}function Za(t,n){return function(){var e=n.apply(this,arguments);e==null?this.removeAttribute(t):this.setAttribute(t,e)}}function Ga(t,n){return function(){var e=n.apply(this,arguments);e==null?this.removeAttributeNS(t.space,t.local):this.setAttributeNS(t.space,t.local,e)}}function Qa(t,n){var e=dr(t);if(arguments.length<2){var r=this.node();return e.local?r.getAttributeNS(e.space,e.local):r.getAttribute(e)}return this.each((n==null?e.local?Ba:Wa:typeof n=="function"?e.local?Ga:Za:e.local?ja:Xa)(e,n))}function _r(t){return t.ownerDocument&&t.ownerDocument.defaultView||t.document&&t||t.defaultView}function Ka(t){return function(){this.style.removeProperty(t)}}function Ja(t,n,e){return function(){this.style.setProperty(t,n,e)}}function ts(t,n,e){return function(){var r=n.apply(this,arguments);r==null?this.style.removeProperty(t):this.style.setProperty(t,r,e)}}function ns(t,n,e){return arguments.length>1?this.each((n==null?Ka:typeof n=="function"?ts:Ja)(t,n,e??"")):es(this.node(),t)}function es(t,n){return t.style.getPropertyValue(n)||_r(t).getComputedStyle(t,null).getPropertyValue(n)}function rs(t){return function(){delete this[t]}}function is(t,n){return function(){this[t]=n}}function os(t,n){return function(){var e=n.apply(this,arguments);e==null?delete this[t]:this[t]=e}}function as(t,n){return arguments.length>1?this.each((n==null?rs:typeof n=="function"?os:is)(t,n)):this.node()[t]}function br(t){return t.trim().split(/^|\s+/)}function xe(t){return t.classList||new wr(t)}function wr(t){this._node=t,this._names=br(t.getAttribute("class")||"")}wr.prototype={add:function(t){var n=this._names.indexOf(t);n<0&&(this._names.push(t),this._node.setAttribute("class",this._names.join(" ")))},remove:function(t){var n=this._names.indexOf(t);n>=0&&(this._names.splice(n,1),this._node.setAttribute("class",this._names.join(" ")))},contains:function(t){return this._names.indexOf(t)>=0}};function vr(t,n){for(var e=xe(t),r=-1,i=n.length;++r<i;)e.add(n[r])}function Mr(t,n){for(var e=xe(t),r=-1,i=n.length;++r<i;)e.remove(n[r])}function ss(t){return function(){vr(this,t)}}function us(t){return function(){Mr(this,t)}}function cs(t,n){return function(){(n.apply(this,arguments)?vr:Mr)(this,t)}}function ls(t,n){var e=br(t+"");if(arguments.length<2){for(var r=xe(this.node()),i=-1,o=e.length;++i<o;)if(!r.contains(e[i]))return!1;return!0}return this.each((typeof n=="function"?cs:n?ss:us)(e,n))}function fs(){this.textContent=""}function hs(t){return function(){this.textContent=t}}function ps(t){return function(){var n=t.apply(this,arguments);this.textContent=n??""}}function gs(t){return arguments.length?this.each(t==null?fs:(typeof t=="function"?ps:hs)(t)):this.node().textContent}function ds(){this.innerHTML=""}function ms(t){return function(){this.innerHTML=t}}function ys(t){return function(){var n=t.apply(this,arguments);this.innerHTML=n??""}}function xs(t){return arguments.length?this.each(t==null?ds:(typeof t=="function"?ys:ms)(t)):this.node().innerHTML}function _s(){this.nextSibling&&this.parentNode.appendChild(this)}function bs(){return this.each(_s)}function ws(){this.previousSibling&&this.parentNode.insertBefore(this,this.parentNode.firstChild)}function vs(){return this.each(ws)}function Ms(t){var n=typeof t=="function"?t:ye(t);return this.select(function(){return this.appendChild(n.apply(this,arguments))})}function ks(){return null}function Ts(t,n){var e=typeof t=="function"?t:ye(t),r=n==null?ks:typeof n=="function"?n:mr(n);return this.select(function(){return this.insertBefore(e.apply(this,arguments),r.apply(this,arguments)||null)})}function Cs(){var t=this.parentNode;t&&t.removeChild(this)}function Ss(){return this.each(Cs)}function As(){var t=this.cloneNode(!1),n=this.parentNode;return n?n.insertBefore(t,this.nextSibling):t}function Ns(){var t=this.cloneNode(!0),n=this.parentNode;return n?n.insertBefore(t,this.nextSibling):t}function Rs(t){return this.select(t?Ns:As)}function $s(t){return arguments.length?this.property("__data__",t):this.node().__data__}function Es(t){return function(n){t.call(this,n,this.__data__)}}function Ps(t){return t.trim().split(/^|\s+/).map(function(n){var e="",r=n.indexOf(".");return r>=0&&(e=n.slice(r+1),n=n.slice(0,r)),{type:n,name:e}})}function Ls(t){return function(){var n=this.__on;if(n){for(var e=0,r=-1,i=n.length,o;e<i;++e)o=n[e],(!t.type||o.type===t.type)&&o.name===t.name?this.removeEventListener(o.type,o.listener,o.options):n[++r]=o;++r?n.length=r:delete this.__on}}}function Ds(t,n,e){return function(){var r=this.__on,i,o=Es(n);if(r){for(var a=0,s=r.length;a<s;++a)if((i=r[a]).type===t.type&&i.name===t.name){this.removeEventListener(i.type,i.listener,i.options),this.addEventListener(i.type,i.listener=o,i.options=e),i.value=n;return}}this.addEventListener(t.type,o,e),i={type:t.type,name:t.name,value:n,listener:o,options:e},r?r.push(i):this.__on=[i]}}function Is(t,n,e){var r=Ps(t+""),i,o=r.length,a;if(arguments.length<2){var s=this.node().__on;if(s){for(var c=0,u=s.length,f;c<u;++c)for(i=0,f=s[c];i<o;++i)if((a=r[i]).type===f.type&&a.name===f.name)return f.value}return}for(s=n?Ds:Ls,i=0;i<o;++i)this.each(s(r[i],n,e));return this}function kr(t,n,e){var r=_r(t),i=r.CustomEvent;typeof i=="function"?i=new i(n,e):(i=r.document.createEvent("Event"),e?(i.initEvent(n,e.bubbles,e.cancelable),i.detail=e.detail):i.initEvent(n,!1,!1)),t.dispatchEvent(i)}function Us(t,n){return function(){return kr(this,t,n)}}function Hs(t,n){return function(){return kr(this,t,n.apply(this,arguments))}}function Fs(t,n){return this.each((typeof n=="function"?Hs:Us)(t,n))}function*Os(){for(var t=this._groups,n=0,e=t.length;n<e;++n)for(var r=t[n],i=0,o=r.length,a;i<o;++i)(a=r[i])&&(yield a)}var Tr=[null];function G(t,n){this._groups=t,this._parents=n}function qs(){return new G([[document.documentElement]],Tr)}function Ys(){return this}G.prototype=qs.prototype={constructor:G,select:la,selectAll:da,selectChild:ba,selectChildren:ka,filter:Ta,data:$a,enter:Ca,exit:Pa,join:La,merge:Da,selection:Ys,order:Ia,sort:Ua,call:Fa,nodes:Oa,node:qa,size:Ya,empty:za,each:Va,attr:Qa,style:ns,property:as,classed:ls,text:gs,html:xs,raise:bs,lower:vs,append:Ms,insert:Ts,remove:Ss,clone:Rs,datum:$s,on:Is,dispatch:Fs,[Symbol.iterator]:Os};function zs(t){return typeof t=="string"?new G([[document.querySelector(t)]],[document.documentElement]):new G([[t]],Tr)}function Cr(t){return zs(ye(t).call(document.documentElement))}var Vs=0;function Ws(){return new me}function me(){this._="@"+(++Vs).toString(36)}me.prototype=Ws.prototype={constructor:me,get:function(t){for(var n=this._;!(n in t);)if(!(t=t.parentNode))return;return t[n]},set:function(t,n){return t[this._]=n},remove:function(t){return this._ in t&&delete t[this._]},toString:function(){return this._}};function Bs(t){return Math.abs(t=Math.round(t))>=1e21?t.toLocaleString("en").replace(/,/g,""):t.toString(10)}function In(t,n){if(!isFinite(t)||t===0)return null;var e=(t=n?t.toExponential(n-1):t.toExponential()).indexOf("e"),r=t.slice(0,e);return[r.length>1?r[0]+r.slice(2):r,+t.slice(e+1)]}function Qt(t){return t=In(Math.abs(t)),t?t[1]:NaN}function Xs(t,n){return function(e,r){for(var i=e.length,o=[],a=0,s=t[0],c=0;i>0&&s>0&&(c+s+1>r&&(s=Math.max(1,r-c)),o.push(e.substring(i-=s,i+s)),!((c+=s+1)>r));)s=t[a=(a+1)%t.length];return o.reverse().join(n)}}function js(t){return function(n){return n.replace(/[0-9]/g,function(e){return t[+e]})}}var Zs=/^(?:(.)?([<>=^]))?([+\-( ])?([$#])?(0)?(\d+)?(,)?(\.\d+)?(~)?([a-z%])?$/i;function Kt(t){if(!(n=Zs.exec(t)))throw new Error("invalid format: "+t);var n;return new _e({fill:n[1],align:n[2],sign:n[3],symbol:n[4],zero:n[5],width:n[6],comma:n[7],precision:n[8]&&n[8].slice(1),trim:n[9],type:n[10]})}Kt.prototype=_e.prototype;function _e(t){this.fill=t.fill===void 0?" ":t.fill+"",this.align=t.align===void 0?">":t.align+"",this.sign=t.sign===void 0?"-":t.sign+"",this.symbol=t.symbol===void 0?"":t.symbol+"",this.zero=!!t.zero,this.width=t.width===void 0?void 0:+t.width,this.comma=!!t.comma,this.precision=t.precision===void 0?void 0:+t.precision,this.trim=!!t.trim,this.type=t.type===void 0?"":t.type+""}_e.prototype.toString=function(){return this.fill+this.align+this.sign+this.symbol+(this.zero?"0":"")+(this.width===void 0?"":Math.max(1,this.width|0))+(this.comma?",":"")+(this.precision===void 0?"":"."+Math.max(0,this.precision|0))+(this.trim?"~":"")+this.type};function Gs(t){t:for(var n=t.length,e=1,r=-1,i;e<n;++e)switch(t[e]){case".":r=i=e;break;case"0":r===0&&(r=e),i=e;break;default:if(!+t[e])break t;r>0&&(r=0);break}return r>0?t.slice(0,r)+t.slice(i+1):t}var Un;function Qs(t,n){var e=In(t,n);if(!e)return Un=void 0,t.toPrecision(n);var r=e[0],i=e[1],o=i-(Un=Math.max(-8,Math.min(8,Math.floor(i/3)))*3)+1,a=r.length;return o===a?r:o>a?r+new Array(o-a+1).join("0"):o>0?r.slice(0,o)+"."+r.slice(o):"0."+new Array(1-o).join("0")+In(t,Math.max(0,n+o-1))[0]}function Sr(t,n){var e=In(t,n);if(!e)return t+"";var r=e[0],i=e[1];return i<0?"0."+new Array(-i).join("0")+r:r.length>i+1?r.slice(0,i+1)+"."+r.slice(i+1):r+new Array(i-r.length+2).join("0")}var Ar={"%":(t,n)=>(t*100).toFixed(n),b:t=>Math.round(t).toString(2),c:t=>t+"",d:Bs,e:(t,n)=>t.toExponential(n),f:(t,n)=>t.toFixed(n),g:(t,n)=>t.toPrecision(n),o:t=>Math.round(t).toString(8),p:(t,n)=>Sr(t*100,n),r:Sr,s:Qs,X:t=>Math.round(t).toString(16).toUpperCase(),x:t=>Math.round(t).toString(16)};function Nr(t){return t}var Rr=Array.prototype.map,$r=["y","z","a","f","p","n","\xB5","m","","k","M","G","T","P","E","Z","Y"];function Ks(t){var n=t.grouping===void 0||t.thousands===void 0?Nr:Xs(Rr.call(t.grouping,Number),t.thousands+""),e=t.currency===void 0?"":t.currency[0]+"",r=t.currency===void 0?"":t.currency[1]+"",i=t.decimal===void 0?".":t.decimal+"",o=t.numerals===void 0?Nr:js(Rr.call(t.numerals,String)),a=t.percent===void 0?"%":t.percent+"",s=t.minus===void 0?"\u2212":t.minus+"",c=t.nan===void 0?"NaN":t.nan+"";function u(l,h){l=Kt(l);var p=l.fill,g=l.align,y=l.sign,w=l.symbol,_=l.zero,b=l.width,T=l.comma,k=l.precision,v=l.trim,m=l.type;m==="n"?(T=!0,m="g"):Ar[m]||(k===void 0&&(k=12),v=!0,m="g"),(_||p==="0"&&g==="=")&&(_=!0,p="0",g="=");var S=(h&&h.prefix!==void 0?h.prefix:"")+(w==="$"?e:w==="#"&&/[boxX]/.test(m)?"0"+m.toLowerCase():""),N=(w==="$"?r:/[%p]/.test(m)?a:"")+(h&&h.suffix!==void 0?h.suffix:""),L=Ar[m],E=/[defgprs%]/.test(m);k=k===void 0?6:/[gprs]/.test(m)?Math.max(1,Math.min(21,k)):Math.max(0,Math.min(20,k));function z(C){var I=S,U=N,nt,J,ot;if(m==="c")U=L(C)+U,C="";else{C=+C;var Mt=C<0||1/C<0;if(C=isNaN(C)?c:L(Math.abs(C),k),v&&(C=Gs(C)),Mt&&+C==0&&y!=="+"&&(Mt=!1),I=(Mt?y==="("?y:s:y==="-"||y==="("?"":y)+I,U=(m==="s"&&!isNaN(C)&&Un!==void 0?$r[8+Un/3]:"")+U+(Mt&&y==="("?")":""),E){for(nt=-1,J=C.length;++nt<J;)if(ot=C.charCodeAt(nt),48>ot||ot>57){U=(ot===46?i+C.slice(nt+1):C.slice(nt))+U,C=C.slice(0,nt);break}}}T&&!_&&(C=n(C,1/0));var dt=I.length+C.length+U.length,X=dt<b?new Array(b-dt+1).join(p):"";switch(T&&_&&(C=n(X+C,X.length?b-U.length:1/0),X=""),g){case"<":C=I+C+U+X;break;case"=":C=I+X+C+U;break;case"^":C=X.slice(0,dt=X.length>>1)+I+C+U+X.slice(dt);break;default:C=X+I+C+U;break}return o(C)}return z.toString=function(){return l+""},z}function f(l,h){var p=Math.max(-8,Math.min(8,Math.floor(Qt(h)/3)))*3,g=Math.pow(10,-p),y=u((l=Kt(l),l.type="f",l),{suffix:$r[8+p/3]});return function(w){return y(g*w)}}return{format:u,formatPrefix:f}}var Dn,ut,be;Js({thousands:",",grouping:[3],currency:["$",""]});function Js(t){return Dn=Ks(t),ut=Dn.format,be=Dn.formatPrefix,Dn}function Er(t){return Math.max(0,-Qt(Math.abs(t)))}function Pr(t,n){return Math.max(0,Math.max(-8,Math.min(8,Math.floor(Qt(n)/3)))*3-Qt(Math.abs(t)))}function Lr(t,n){return t=Math.abs(t),n=Math.abs(n)-t,Math.max(0,Qt(n)-Qt(t))+1}var Hn=864e5,lt=ut(".0%");function Dr(t){return t>=.0095||t<5e-5?lt(t):ut(".1~p")(t)}function ct(t,n=3){if(!Number.isFinite(t))return"\u2013";let e=Math.abs(t);if(e===0)return"0";let r=e>=1e-4&&e<10**Math.max(6,n);return ut(r?`,.${n}~r`:`.${n-1}~e`)(t)}function Fn([t,,n]){return`${ct(t)} to ${ct(n)}`}function pn(t,n){if(Math.abs(t)<n*1e-6)return"0";let e=Math.ceil(Math.log10(Math.abs(t)/n))+3,r=ct(t,Math.min(Math.max(e,3),15));return Math.abs(t)<1e4?r.replace(",",""):r}function mt(t,n){let e=t.domain[1]-t.domain[0];if(t.levels)return t.levels[Math.round(n)]??"";if(t.kind!=="time")return pn(n,e);let r=e>60?10:e>.1?16:23;return new Date(n*Hn).toISOString().slice(0,r).replace("T"," ")}function On(t,n){return t.length<=n?t:`${t.slice(0,Math.max(n-1,1))}\u2026`}function en(t,n,e){t.prototype=n.prototype=e,e.constructor=t}function mn(t,n){var e=Object.create(t.prototype);for(var r in n)e[r]=n[r];return e}function Rt(){}var Ft=.7,nn=1/Ft,Jt="\\s*([+-]?\\d+)\\s*",gn="\\s*([+-]?(?:\\d*\\.)?\\d+(?:[eE][+-]?\\d+)?)\\s*",ft="\\s*([+-]?(?:\\d*\\.)?\\d+(?:[eE][+-]?\\d+)?)%\\s*",tu=/^#([0-9a-f]{3,8})$/,nu=new RegExp(`^rgb\\(${Jt},${Jt},${Jt}\\)$`),eu=new RegExp(`^rgb\\(${ft},${ft},${ft}\\)$`),ru=new RegExp(`^rgba\\(${Jt},${Jt},${Jt},${gn}\\)$`),iu=new RegExp(`^rgba\\(${ft},${ft},${ft},${gn}\\)$`),ou=new RegExp(`^hsl\\(${gn},${ft},${ft}\\)$`),au=new RegExp(`^hsla\\(${gn},${ft},${ft},${gn}\\)$`),Ir={aliceblue:15792383,antiquewhite:16444375,aqua:65535,aquamarine:8388564,azure:15794175,beige:16119260,bisque:16770244,black:0,blanchedalmond:16772045,blue:255,blueviolet:9055202,brown:10824234,burlywood:14596231,cadetblue:6266528,chartreuse:8388352,chocolate:13789470,coral:16744272,cornflowerblue:6591981,cornsilk:16775388,crimson:14423100,cyan:65535,darkblue:139,darkcyan:35723,darkgoldenrod:12092939,darkgray:11119017,darkgreen:25600,darkgrey:11119017,darkkhaki:12433259,darkmagenta:9109643,darkolivegreen:5597999,darkorange:16747520,darkorchid:10040012,darkred:9109504,darksalmon:15308410,darkseagreen:9419919,darkslateblue:4734347,darkslategray:3100495,darkslategrey:3100495,darkturquoise:52945,darkviolet:9699539,deeppink:16716947,deepskyblue:49151,dimgray:6908265,dimgrey:6908265,dodgerblue:2003199,firebrick:11674146,floralwhite:16775920,forestgreen:2263842,fuchsia:16711935,gainsboro:14474460,ghostwhite:16316671,gold:16766720,goldenrod:14329120,gray:8421504,green:32768,greenyellow:11403055,grey:8421504,honeydew:15794160,hotpink:16738740,indianred:13458524,indigo:4915330,ivory:16777200,khaki:15787660,lavender:15132410,lavenderblush:16773365,lawngreen:8190976,lemonchiffon:16775885,lightblue:11393254,lightcoral:15761536,lightcyan:14745599,lightgoldenrodyellow:16448210,lightgray:13882323,lightgreen:9498256,lightgrey:13882323,lightpink:16758465,lightsalmon:16752762,lightseagreen:2142890,lightskyblue:8900346,lightslategray:7833753,lightslategrey:7833753,lightsteelblue:11584734,lightyellow:16777184,lime:65280,limegreen:3329330,linen:16445670,magenta:16711935,maroon:8388608,mediumaquamarine:6737322,mediumblue:205,mediumorchid:12211667,mediumpurple:9662683,mediumseagreen:3978097,mediumslateblue:8087790,mediumspringgreen:64154,mediumturquoise:4772300,mediumvioletred:13047173,midnightblue:1644912,mintcream:16121850,mistyrose:16770273,moccasin:16770229,navajowhite:16768685,navy:128,oldlace:16643558,olive:8421376,olivedrab:7048739,orange:16753920,orangered:16729344,orchid:14315734,palegoldenrod:15657130,palegreen:10025880,paleturquoise:11529966,palevioletred:14381203,papayawhip:16773077,peachpuff:16767673,peru:13468991,pink:16761035,plum:14524637,powderblue:11591910,purple:8388736,rebeccapurple:6697881,red:16711680,rosybrown:12357519,royalblue:4286945,saddlebrown:9127187,salmon:16416882,sandybrown:16032864,seagreen:3050327,seashell:16774638,sienna:10506797,silver:12632256,skyblue:8900331,slateblue:6970061,slategray:7372944,slategrey:7372944,snow:16775930,springgreen:65407,steelblue:4620980,tan:13808780,teal:32896,thistle:14204888,tomato:16737095,turquoise:4251856,violet:15631086,wheat:16113331,white:16777215,whitesmoke:16119285,yellow:16776960,yellowgreen:10145074};en(Rt,rn,{copy(t){return Object.assign(new this.constructor,this,t)},displayable(){return this.rgb().displayable()},hex:Ur,formatHex:Ur,formatHex8:su,formatHsl:uu,formatRgb:Hr,toString:Hr});function Ur(){return this.rgb().formatHex()}function su(){return this.rgb().formatHex8()}function uu(){return Xr(this).formatHsl()}function Hr(){return this.rgb().formatRgb()}function rn(t){var n,e;return t=(t+"").trim().toLowerCase(),(n=tu.exec(t))?(e=n[1].length,n=parseInt(n[1],16),e===6?Fr(n):e===3?new F(n>>8&15|n>>4&240,n>>4&15|n&240,(n&15)<<4|n&15,1):e===8?qn(n>>24&255,n>>16&255,n>>8&255,(n&255)/255):e===4?qn(n>>12&15|n>>8&240,n>>8&15|n>>4&240,n>>4&15|n&240,((n&15)<<4|n&15)/255):null):(n=nu.exec(t))?new F(n[1],n[2],n[3],1):(n=eu.exec(t))?new F(n[1]*255/100,n[2]*255/100,n[3]*255/100,1):(n=ru.exec(t))?qn(n[1],n[2],n[3],n[4]):(n=iu.exec(t))?qn(n[1]*255/100,n[2]*255/100,n[3]*255/100,n[4]):(n=ou.exec(t))?Yr(n[1],n[2]/100,n[3]/100,1):(n=au.exec(t))?Yr(n[1],n[2]/100,n[3]/100,n[4]):Ir.hasOwnProperty(t)?Fr(Ir[t]):t==="transparent"?new F(NaN,NaN,NaN,0):null}function Fr(t){return new F(t>>16&255,t>>8&255,t&255,1)}function qn(t,n,e,r){return r<=0&&(t=n=e=NaN),new F(t,n,e,r)}function Ce(t){return t instanceof Rt||(t=rn(t)),t?(t=t.rgb(),new F(t.r,t.g,t.b,t.opacity)):new F}function yn(t,n,e,r){return arguments.length===1?Ce(t):new F(t,n,e,r??1)}function F(t,n,e,r){this.r=+t,this.g=+n,this.b=+e,this.opacity=+r}en(F,yn,mn(Rt,{brighter(t){return t=t==null?nn:Math.pow(nn,t),new F(this.r*t,this.g*t,this.b*t,this.opacity)},darker(t){return t=t==null?Ft:Math.pow(Ft,t),new F(this.r*t,this.g*t,this.b*t,this.opacity)},rgb(){return this},clamp(){return new F(Ut(this.r),Ut(this.g),Ut(this.b),zn(this.opacity))},displayable(){return-.5<=this.r&&this.r<255.5&&-.5<=this.g&&this.g<255.5&&-.5<=this.b&&this.b<255.5&&0<=this.opacity&&this.opacity<=1},hex:Or,formatHex:Or,formatHex8:cu,formatRgb:qr,toString:qr}));function Or(){return`#${It(this.r)}${It(this.g)}${It(this.b)}`}function cu(){return`#${It(this.r)}${It(this.g)}${It(this.b)}${It((isNaN(this.opacity)?1:this.opacity)*255)}`}function qr(){let t=zn(this.opacity);return`${t===1?"rgb(":"rgba("}${Ut(this.r)}, ${Ut(this.g)}, ${Ut(this.b)}${t===1?")":`, ${t})`}`}function zn(t){return isNaN(t)?1:Math.max(0,Math.min(1,t))}function Ut(t){return Math.max(0,Math.min(255,Math.round(t)||0))}function It(t){return t=Ut(t),(t<16?"0":"")+t.toString(16)}function Yr(t,n,e,r){return r<=0?t=n=e=NaN:e<=0||e>=1?t=n=NaN:n<=0&&(t=NaN),new et(t,n,e,r)}function Xr(t){if(t instanceof et)return new et(t.h,t.s,t.l,t.opacity);if(t instanceof Rt||(t=rn(t)),!t)return new et;if(t instanceof et)return t;t=t.rgb();var n=t.r/255,e=t.g/255,r=t.b/255,i=Math.min(n,e,r),o=Math.max(n,e,r),a=NaN,s=o-i,c=(o+i)/2;return s?(n===o?a=(e-r)/s+(e<r)*6:e===o?a=(r-n)/s+2:a=(n-e)/s+4,s/=c<.5?o+i:2-o-i,a*=60):s=c>0&&c<1?0:a,new et(a,s,c,t.opacity)}function Wn(t,n,e,r){return arguments.length===1?Xr(t):new et(t,n,e,r??1)}function et(t,n,e,r){this.h=+t,this.s=+n,this.l=+e,this.opacity=+r}en(et,Wn,mn(Rt,{brighter(t){return t=t==null?nn:Math.pow(nn,t),new et(this.h,this.s,this.l*t,this.opacity)},darker(t){return t=t==null?Ft:Math.pow(Ft,t),new et(this.h,this.s,this.l*t,this.opacity)},rgb(){var t=this.h%360+(this.h<0)*360,n=isNaN(t)||isNaN(this.s)?0:this.s,e=this.l,r=e+(e<.5?e:1-e)*n,i=2*e-r;return new F(we(t>=240?t-240:t+120,i,r),we(t,i,r),we(t<120?t+240:t-120,i,r),this.opacity)},clamp(){return new et(zr(this.h),Yn(this.s),Yn(this.l),zn(this.opacity))},displayable(){return(0<=this.s&&this.s<=1||isNaN(this.s))&&0<=this.l&&this.l<=1&&0<=this.opacity&&this.opacity<=1},formatHsl(){let t=zn(this.opacity);return`${t===1?"hsl(":"hsla("}${zr(this.h)}, ${Yn(this.s)*100}%, ${Yn(this.l)*100}%${t===1?")":`, ${t})`}`}}));function zr(t){return t=(t||0)%360,t<0?t+360:t}function Yn(t){return Math.max(0,Math.min(1,t||0))}function we(t,n,e){return(t<60?n+(e-n)*t/60:t<180?e:t<240?n+(e-n)*(240-t)/60:n)*255}var jr=Math.PI/180,Zr=180/Math.PI,Vn=18,Gr=.96422,Qr=1,Kr=.82521,Jr=4/29,tn=6/29,ti=3*tn*tn,lu=tn*tn*tn;function ni(t){if(t instanceof ht)return new ht(t.l,t.a,t.b,t.opacity);if(t instanceof yt)return ri(t);t instanceof F||(t=Ce(t));var n=Te(t.r),e=Te(t.g),r=Te(t.b),i=ve((.2225045*n+.7168786*e+.0606169*r)/Qr),o,a;return n===e&&e===r?o=a=i:(o=ve((.4360747*n+.3850649*e+.1430804*r)/Gr),a=ve((.0139322*n+.0971045*e+.7141733*r)/Kr)),new ht(116*i-16,500*(o-i),200*(i-a),t.opacity)}function ei(t,n,e,r){return arguments.length===1?ni(t):new ht(t,n,e,r??1)}function ht(t,n,e,r){this.l=+t,this.a=+n,this.b=+e,this.opacity=+r}en(ht,ei,mn(Rt,{brighter(t){return new ht(this.l+Vn*(t??1),this.a,this.b,this.opacity)},darker(t){return new ht(this.l-Vn*(t??1),this.a,this.b,this.opacity)},rgb(){var t=(this.l+16)/116,n=isNaN(this.a)?t:t+this.a/500,e=isNaN(this.b)?t:t-this.b/200;return n=Gr*Me(n),t=Qr*Me(t),e=Kr*Me(e),new F(ke(3.1338561*n-1.6168667*t-.4906146*e),ke(-.9787684*n+1.9161415*t+.033454*e),ke(.0719453*n-.2289914*t+1.4052427*e),this.opacity)}}));function ve(t){return t>lu?Math.pow(t,1/3):t/ti+Jr}function Me(t){return t>tn?t*t*t:ti*(t-Jr)}function ke(t){return 255*(t<=.0031308?12.92*t:1.055*Math.pow(t,1/2.4)-.055)}function Te(t){return(t/=255)<=.04045?t/12.92:Math.pow((t+.055)/1.055,2.4)}function fu(t){if(t instanceof yt)return new yt(t.h,t.c,t.l,t.opacity);if(t instanceof ht||(t=ni(t)),t.a===0&&t.b===0)return new yt(NaN,0<t.l&&t.l<100?0:NaN,t.l,t.opacity);var n=Math.atan2(t.b,t.a)*Zr;return new yt(n<0?n+360:n,Math.sqrt(t.a*t.a+t.b*t.b),t.l,t.opacity)}function Bn(t,n,e,r){return arguments.length===1?fu(t):new yt(t,n,e,r??1)}function yt(t,n,e,r){this.h=+t,this.c=+n,this.l=+e,this.opacity=+r}function ri(t){if(isNaN(t.h))return new ht(t.l,0,0,t.opacity);var n=t.h*jr;return new ht(t.l,Math.cos(n)*t.c,Math.sin(n)*t.c,t.opacity)}en(yt,Bn,mn(Rt,{brighter(t){return new yt(this.h,this.c,this.l+Vn*(t??1),this.opacity)},darker(t){return new yt(this.h,this.c,this.l-Vn*(t??1),this.opacity)},rgb(){return ri(this).rgb()}}));var ii=-.14861,Se=1.78277,Ae=-.29227,Xn=-.90649,dn=1.97294,Vr=dn*Xn,Wr=dn*Se,Br=Se*Ae-Xn*ii;function hu(t){if(t instanceof Ht)return new Ht(t.h,t.s,t.l,t.opacity);t instanceof F||(t=Ce(t));var n=t.r/255,e=t.g/255,r=t.b/255,i=(Br*r+Vr*n-Wr*e)/(Br+Vr-Wr),o=r-i,a=(dn*(e-i)-Ae*o)/Xn,s=Math.sqrt(a*a+o*o)/(dn*i*(1-i)),c=s?Math.atan2(a,o)*Zr-120:NaN;return new Ht(c<0?c+360:c,s,i,t.opacity)}function jn(t,n,e,r){return arguments.length===1?hu(t):new Ht(t,n,e,r??1)}function Ht(t,n,e,r){this.h=+t,this.s=+n,this.l=+e,this.opacity=+r}en(Ht,jn,mn(Rt,{brighter(t){return t=t==null?nn:Math.pow(nn,t),new Ht(this.h,this.s,this.l*t,this.opacity)},darker(t){return t=t==null?Ft:Math.pow(Ft,t),new Ht(this.h,this.s,this.l*t,this.opacity)},rgb(){var t=isNaN(this.h)?0:(this.h+120)*jr,n=+this.l,e=isNaN(this.s)?0:this.s*n*(1-n),r=Math.cos(t),i=Math.sin(t);return new F(255*(n+e*(ii*r+Se*i)),255*(n+e*(Ae*r+Xn*i)),255*(n+e*(dn*r)),this.opacity)}}));function ui(t,n,e,r,i){var o=t*t,a=o*t;return((1-3*t+3*o-a)*n+(4-6*o+3*a)*e+(1+3*t+3*o-3*a)*r+a*i)/6}function pu(t){var n=t.length-1;return function(e){var r=e<=0?e=0:e>=1?(e=1,n-1):Math.floor(e*n),i=t[r],o=t[r+1],a=r>0?t[r-1]:2*i-o,s=r<n-1?t[r+2]:2*o-i;return ui((e-r/n)*n,a,i,o,s)}}function gu(t){var n=t.length;return function(e){var r=Math.floor(((e%=1)<0?++e:e)*n),i=t[(r+n-1)%n],o=t[r%n],a=t[(r+1)%n],s=t[(r+2)%n];return ui((e-r/n)*n,i,o,a,s)}}var Gn=t=>()=>t;function ci(t,n){return function(e){return t+e*n}}function du(t,n,e){return t=Math.pow(t,e),n=Math.pow(n,e)-t,e=1/e,function(r){return Math.pow(t+r*n,e)}}function Ee(t,n){var e=n-t;return e?ci(t,e>180||e<-180?e-360*Math.round(e/360):e):Gn(isNaN(t)?n:t)}function mu(t){return(t=+t)==1?B:function(n,e){return e-n?du(n,e,t):Gn(isNaN(n)?e:n)}}function B(t,n){var e=n-t;return e?ci(t,e):Gn(isNaN(t)?n:t)}var oi=(function t(n){var e=mu(n);function r(i,o){var a=e((i=yn(i)).r,(o=yn(o)).r),s=e(i.g,o.g),c=e(i.b,o.b),u=B(i.opacity,o.opacity);return function(f){return i.r=a(f),i.g=s(f),i.b=c(f),i.opacity=u(f),i+""}}return r.gamma=t,r})(1);function li(t){return function(n){var e=n.length,r=new Array(e),i=new Array(e),o=new Array(e),a,s;for(a=0;a<e;++a)s=yn(n[a]),r[a]=s.r||0,i[a]=s.g||0,o[a]=s.b||0;return r=t(r),i=t(i),o=t(o),s.opacity=1,function(c){return s.r=r(c),s.g=i(c),s.b=o(c),s+""}}}var fi=li(pu),af=li(gu);function yu(t,n){n||(n=[]);var e=t?Math.min(n.length,t.length):0,r=n.slice(),i;return function(o){for(i=0;i<e;++i)r[i]=t[i]*(1-o)+n[i]*o;return r}}function xu(t){return ArrayBuffer.isView(t)&&!(t instanceof DataView)}function _u(t,n){var e=n?n.length:0,r=t?Math.min(e,t.length):0,i=new Array(r),o=new Array(e),a;for(a=0;a<r;++a)i[a]=Qn(t[a],n[a]);for(;a<e;++a)o[a]=n[a];return function(s){for(a=0;a<r;++a)o[a]=i[a](s);return o}}function bu(t,n){var e=new Date;return t=+t,n=+n,function(r){return e.setTime(t*(1-r)+n*r),e}}function rt(t,n){return t=+t,n=+n,function(e){return t*(1-e)+n*e}}function wu(t,n){var e={},r={},i;(t===null||typeof t!="object")&&(t={}),(n===null||typeof n!="object")&&(n={});for(i in n)i in t?e[i]=Qn(t[i],n[i]):r[i]=n[i];return function(o){for(i in e)r[i]=e[i](o);return r}}var Re=/[-+]?(?:\d+\.?\d*|\.?\d+)(?:[eE][-+]?\d+)?/g,Ne=new RegExp(Re.source,"g");function vu(t){return function(){return t}}function Mu(t){return function(n){return t(n)+""}}function ku(t,n){var e=Re.lastIndex=Ne.lastIndex=0,r,i,o,a=-1,s=[],c=[];for(t=t+"",n=n+"";(r=Re.exec(t))&&(i=Ne.exec(n));)(o=i.index)>e&&(o=n.slice(e,o),s[a]?s[a]+=o:s[++a]=o),(r=r[0])===(i=i[0])?s[a]?s[a]+=i:s[++a]=i:(s[++a]=null,c.push({i:a,x:rt(r,i)})),e=Ne.lastIndex;return e<n.length&&(o=n.slice(e),s[a]?s[a]+=o:s[++a]=o),s.length<2?c[0]?Mu(c[0].x):vu(n):(n=c.length,function(u){for(var f=0,l;f<n;++f)s[(l=c[f]).i]=l.x(u);return s.join("")})}function Qn(t,n){var e=typeof n,r;return n==null||e==="boolean"?Gn(n):(e==="number"?rt:e==="string"?(r=rn(n))?(n=r,oi):ku:n instanceof rn?oi:n instanceof Date?bu:xu(n)?yu:Array.isArray(n)?_u:typeof n.valueOf!="function"&&typeof n.toString!="function"||isNaN(n)?wu:rt)(t,n)}function hi(t,n){return t=+t,n=+n,function(e){return Math.round(t*(1-e)+n*e)}}var ai=180/Math.PI,$e={translateX:0,translateY:0,rotate:0,skewX:0,scaleX:1,scaleY:1};function pi(t,n,e,r,i,o){var a,s,c;return(a=Math.sqrt(t*t+n*n))&&(t/=a,n/=a),(c=t*e+n*r)&&(e-=t*c,r-=n*c),(s=Math.sqrt(e*e+r*r))&&(e/=s,r/=s,c/=s),t*r<n*e&&(t=-t,n=-n,c=-c,a=-a),{translateX:i,translateY:o,rotate:Math.atan2(n,t)*ai,skewX:Math.atan(c)*ai,scaleX:a,scaleY:s}}var Zn;function Tu(t){let n=new(typeof DOMMatrix=="function"?DOMMatrix:WebKitCSSMatrix)(t+"");return n.isIdentity?$e:pi(n.a,n.b,n.c,n.d,n.e,n.f)}function Cu(t){return t==null||(Zn||(Zn=document.createElementNS("http://www.w3.org/2000/svg","g")),Zn.setAttribute("transform",t),!(t=Zn.transform.baseVal.consolidate()))?$e:(t=t.matrix,pi(t.a,t.b,t.c,t.d,t.e,t.f))}function gi(t,n,e,r){function i(u){return u.length?u.pop()+" ":""}function o(u,f,l,h,p,g){if(u!==l||f!==h){var y=p.push("translate(",null,n,null,e);g.push({i:y-4,x:rt(u,l)},{i:y-2,x:rt(f,h)})}else(l||h)&&p.push("translate("+l+n+h+e)}function a(u,f,l,h){u!==f?(u-f>180?f+=360:f-u>180&&(u+=360),h.push({i:l.push(i(l)+"rotate(",null,r)-2,x:rt(u,f)})):f&&l.push(i(l)+"rotate("+f+r)}function s(u,f,l,h){u!==f?h.push({i:l.push(i(l)+"skewX(",null,r)-2,x:rt(u,f)}):f&&l.push(i(l)+"skewX("+f+r)}function c(u,f,l,h,p,g){if(u!==l||f!==h){var y=p.push(i(p)+"scale(",null,",",null,")");g.push({i:y-4,x:rt(u,l)},{i:y-2,x:rt(f,h)})}else(l!==1||h!==1)&&p.push(i(p)+"scale("+l+","+h+")")}return function(u,f){var l=[],h=[];return u=t(u),f=t(f),o(u.translateX,u.translateY,f.translateX,f.translateY,l,h),a(u.rotate,f.rotate,l,h),s(u.skewX,f.skewX,l,h),c(u.scaleX,u.scaleY,f.scaleX,f.scaleY,l,h),u=f=null,function(p){for(var g=-1,y=h.length,w;++g<y;)l[(w=h[g]).i]=w.x(p);return l.join("")}}}var sf=gi(Tu,"px, ","px)","deg)"),uf=gi(Cu,", ",")",")"),Su=1e-12;function si(t){return((t=Math.exp(t))+1/t)/2}function Au(t){return((t=Math.exp(t))-1/t)/2}function Nu(t){return((t=Math.exp(2*t))-1)/(t+1)}var cf=(function t(n,e,r){function i(o,a){var s=o[0],c=o[1],u=o[2],f=a[0],l=a[1],h=a[2],p=f-s,g=l-c,y=p*p+g*g,w,_;if(y<Su)_=Math.log(h/u)/n,w=function(S){return[s+S*p,c+S*g,u*Math.exp(n*S*_)]};else{var b=Math.sqrt(y),T=(h*h-u*u+r*y)/(2*u*e*b),k=(h*h-u*u-r*y)/(2*h*e*b),v=Math.log(Math.sqrt(T*T+1)-T),m=Math.log(Math.sqrt(k*k+1)-k);_=(m-v)/n,w=function(S){var N=S*_,L=si(v),E=u/(e*b)*(L*Nu(n*N+v)-Au(v));return[s+E*p,c+E*g,u*L/si(n*N+v)]}}return w.duration=Math.abs(_)*1e3*n/Math.SQRT2,w}return i.rho=function(o){var a=Math.max(.001,+o),s=a*a,c=s*s;return t(a,s,c)},i})(Math.SQRT2,2,4);function di(t){return function(n,e){var r=t((n=Wn(n)).h,(e=Wn(e)).h),i=B(n.s,e.s),o=B(n.l,e.l),a=B(n.opacity,e.opacity);return function(s){return n.h=r(s),n.s=i(s),n.l=o(s),n.opacity=a(s),n+""}}}var lf=di(Ee),ff=di(B);function mi(t){return function(n,e){var r=t((n=Bn(n)).h,(e=Bn(e)).h),i=B(n.c,e.c),o=B(n.l,e.l),a=B(n.opacity,e.opacity);return function(s){return n.h=r(s),n.c=i(s),n.l=o(s),n.opacity=a(s),n+""}}}var hf=mi(Ee),pf=mi(B);function yi(t){return(function n(e){e=+e;function r(i,o){var a=t((i=jn(i)).h,(o=jn(o)).h),s=B(i.s,o.s),c=B(i.l,o.l),u=B(i.opacity,o.opacity);return function(f){return i.h=a(f),i.s=s(f),i.l=c(Math.pow(f,e)),i.opacity=u(f),i+""}}return r.gamma=n,r})(1)}var gf=yi(Ee),df=yi(B);var Pe=new Date,Le=new Date;function H(t,n,e,r){function i(o){return t(o=arguments.length===0?new Date:new Date(+o)),o}return i.floor=o=>(t(o=new Date(+o)),o),i.ceil=o=>(t(o=new Date(o-1)),n(o,1),t(o),o),i.round=o=>{let a=i(o),s=i.ceil(o);return o-a<s-o?a:s},i.offset=(o,a)=>(n(o=new Date(+o),a==null?1:Math.floor(a)),o),i.range=(o,a,s)=>{let c=[];if(o=i.ceil(o),s=s==null?1:Math.floor(s),!(o<a)||!(s>0))return c;let u;do c.push(u=new Date(+o)),n(o,s),t(o);while(u<o&&o<a);return c},i.filter=o=>H(a=>{if(a>=a)for(;t(a),!o(a);)a.setTime(a-1)},(a,s)=>{if(a>=a)if(s<0)for(;++s<=0;)for(;n(a,-1),!o(a););else for(;--s>=0;)for(;n(a,1),!o(a););}),e&&(i.count=(o,a)=>(Pe.setTime(+o),Le.setTime(+a),t(Pe),t(Le),Math.floor(e(Pe,Le))),i.every=o=>(o=Math.floor(o),!isFinite(o)||!(o>0)?null:o>1?i.filter(r?a=>r(a)%o===0:a=>i.count(0,a)%o===0):i)),i}var Kn=H(()=>{},(t,n)=>{t.setTime(+t+n)},(t,n)=>n-t);Kn.every=t=>(t=Math.floor(t),!isFinite(t)||!(t>0)?null:t>1?H(n=>{n.setTime(Math.floor(n/t)*t)},(n,e)=>{n.setTime(+n+e*t)},(n,e)=>(e-n)/t):Kn);var xf=Kn.range,xt=1e3,tt=xt*60,_t=tt*60,bt=_t*24,Ie=bt*7,xi=bt*30,De=bt*365,$t=H(t=>{t.setTime(t-t.getMilliseconds())},(t,n)=>{t.setTime(+t+n*xt)},(t,n)=>(n-t)/xt,t=>t.getUTCSeconds()),_f=$t.range,Ue=H(t=>{t.setTime(t-t.getMilliseconds()-t.getSeconds()*xt)},(t,n)=>{t.setTime(+t+n*tt)},(t,n)=>(n-t)/tt,t=>t.getMinutes()),bf=Ue.range,Jn=H(t=>{t.setUTCSeconds(0,0)},(t,n)=>{t.setTime(+t+n*tt)},(t,n)=>(n-t)/tt,t=>t.getUTCMinutes()),wf=Jn.range,He=H(t=>{t.setTime(t-t.getMilliseconds()-t.getSeconds()*xt-t.getMinutes()*tt)},(t,n)=>{t.setTime(+t+n*_t)},(t,n)=>(n-t)/_t,t=>t.getHours()),vf=He.range,te=H(t=>{t.setUTCMinutes(0,0,0)},(t,n)=>{t.setTime(+t+n*_t)},(t,n)=>(n-t)/_t,t=>t.getUTCHours()),Mf=te.range,on=H(t=>t.setHours(0,0,0,0),(t,n)=>t.setDate(t.getDate()+n),(t,n)=>(n-t-(n.getTimezoneOffset()-t.getTimezoneOffset())*tt)/bt,t=>t.getDate()-1),kf=on.range,an=H(t=>{t.setUTCHours(0,0,0,0)},(t,n)=>{t.setUTCDate(t.getUTCDate()+n)},(t,n)=>(n-t)/bt,t=>t.getUTCDate()-1),Tf=an.range,_i=H(t=>{t.setUTCHours(0,0,0,0)},(t,n)=>{t.setUTCDate(t.getUTCDate()+n)},(t,n)=>(n-t)/bt,t=>Math.floor(t/bt)),Cf=_i.range;function Ot(t){return H(n=>{n.setDate(n.getDate()-(n.getDay()+7-t)%7),n.setHours(0,0,0,0)},(n,e)=>{n.setDate(n.getDate()+e*7)},(n,e)=>(e-n-(e.getTimezoneOffset()-n.getTimezoneOffset())*tt)/Ie)}var xn=Ot(0),_n=Ot(1),Ru=Ot(2),$u=Ot(3),qt=Ot(4),Eu=Ot(5),Pu=Ot(6),Sf=xn.range,Af=_n.range,Nf=Ru.range,Rf=$u.range,$f=qt.range,Ef=Eu.range,Pf=Pu.range;function Yt(t){return H(n=>{n.setUTCDate(n.getUTCDate()-(n.getUTCDay()+7-t)%7),n.setUTCHours(0,0,0,0)},(n,e)=>{n.setUTCDate(n.getUTCDate()+e*7)},(n,e)=>(e-n)/Ie)}var sn=Yt(0),bn=Yt(1),Lu=Yt(2),Du=Yt(3),zt=Yt(4),Iu=Yt(5),Uu=Yt(6),Lf=sn.range,Df=bn.range,If=Lu.range,Uf=Du.range,Hf=zt.range,Ff=Iu.range,Of=Uu.range,Fe=H(t=>{t.setDate(1),t.setHours(0,0,0,0)},(t,n)=>{t.setMonth(t.getMonth()+n)},(t,n)=>n.getMonth()-t.getMonth()+(n.getFullYear()-t.getFullYear())*12,t=>t.getMonth()),qf=Fe.range,ne=H(t=>{t.setUTCDate(1),t.setUTCHours(0,0,0,0)},(t,n)=>{t.setUTCMonth(t.getUTCMonth()+n)},(t,n)=>n.getUTCMonth()-t.getUTCMonth()+(n.getUTCFullYear()-t.getUTCFullYear())*12,t=>t.getUTCMonth()),Yf=ne.range,pt=H(t=>{t.setMonth(0,1),t.setHours(0,0,0,0)},(t,n)=>{t.setFullYear(t.getFullYear()+n)},(t,n)=>n.getFullYear()-t.getFullYear(),t=>t.getFullYear());pt.every=t=>!isFinite(t=Math.floor(t))||!(t>0)?null:H(n=>{n.setFullYear(Math.floor(n.getFullYear()/t)*t),n.setMonth(0,1),n.setHours(0,0,0,0)},(n,e)=>{n.setFullYear(n.getFullYear()+e*t)});var zf=pt.range,it=H(t=>{t.setUTCMonth(0,1),t.setUTCHours(0,0,0,0)},(t,n)=>{t.setUTCFullYear(t.getUTCFullYear()+n)},(t,n)=>n.getUTCFullYear()-t.getUTCFullYear(),t=>t.getUTCFullYear());it.every=t=>!isFinite(t=Math.floor(t))||!(t>0)?null:H(n=>{n.setUTCFullYear(Math.floor(n.getUTCFullYear()/t)*t),n.setUTCMonth(0,1),n.setUTCHours(0,0,0,0)},(n,e)=>{n.setUTCFullYear(n.getUTCFullYear()+e*t)});var Vf=it.range;function bi(t,n,e,r,i,o){let a=[[$t,1,xt],[$t,5,5*xt],[$t,15,15*xt],[$t,30,30*xt],[o,1,tt],[o,5,5*tt],[o,15,15*tt],[o,30,30*tt],[i,1,_t],[i,3,3*_t],[i,6,6*_t],[i,12,12*_t],[r,1,bt],[r,2,2*bt],[e,1,Ie],[n,1,xi],[n,3,3*xi],[t,1,De]];function s(u,f,l){let h=f<u;h&&([u,f]=[f,u]);let p=l&&typeof l.range=="function"?l:c(u,f,l),g=p?p.range(u,+f+1):[];return h?g.reverse():g}function c(u,f,l){let h=Math.abs(f-u)/l,p=En(([,,w])=>w).right(a,h);if(p===a.length)return t.every(hn(u/De,f/De,l));if(p===0)return Kn.every(Math.max(hn(u,f,l),1));let[g,y]=a[h/a[p-1][2]<a[p][2]/h?p-1:p];return g.every(y)}return[s,c]}var[wi,vi]=bi(it,ne,sn,_i,te,Jn),[Hu,Fu]=bi(pt,Fe,xn,on,He,Ue);function Oe(t){if(0<=t.y&&t.y<100){var n=new Date(-1,t.m,t.d,t.H,t.M,t.S,t.L);return n.setFullYear(t.y),n}return new Date(t.y,t.m,t.d,t.H,t.M,t.S,t.L)}function qe(t){if(0<=t.y&&t.y<100){var n=new Date(Date.UTC(-1,t.m,t.d,t.H,t.M,t.S,t.L));return n.setUTCFullYear(t.y),n}return new Date(Date.UTC(t.y,t.m,t.d,t.H,t.M,t.S,t.L))}function wn(t,n,e){return{y:t,m:n,d:e,H:0,M:0,S:0,L:0}}function Ou(t){var n=t.dateTime,e=t.date,r=t.time,i=t.periods,o=t.days,a=t.shortDays,s=t.months,c=t.shortMonths,u=vn(i),f=Mn(i),l=vn(o),h=Mn(o),p=vn(a),g=Mn(a),y=vn(s),w=Mn(s),_=vn(c),b=Mn(c),T={a:ot,A:Mt,b:dt,B:X,c:null,d:Ai,e:Ai,f:cc,g:_c,G:wc,H:ac,I:sc,j:uc,L:Pi,m:lc,M:fc,p:kt,q:jt,Q:$i,s:Ei,S:hc,u:pc,U:gc,V:dc,w:mc,W:yc,x:null,X:null,y:xc,Y:bc,Z:vc,"%":Ri},k={a:Pt,A:he,b:qo,B:Yo,c:null,d:Ni,e:Ni,f:Cc,g:Ic,G:Hc,H:Mc,I:kc,j:Tc,L:Di,m:Sc,M:Ac,p:zo,q:Vo,Q:$i,s:Ei,S:Nc,u:Rc,U:$c,V:Ec,w:Pc,W:Lc,x:null,X:null,y:Dc,Y:Uc,Z:Fc,"%":Ri},v={a:E,A:z,b:C,B:I,c:U,d:Ci,e:Ci,f:ec,g:Ti,G:ki,H:Si,I:Si,j:Ku,L:nc,m:Qu,M:Ju,p:L,q:Gu,Q:ic,s:oc,S:tc,u:Wu,U:Bu,V:Xu,w:Vu,W:ju,x:nt,X:J,y:Ti,Y:ki,Z:Zu,"%":rc};T.x=m(e,T),T.X=m(r,T),T.c=m(n,T),k.x=m(e,k),k.X=m(r,k),k.c=m(n,k);function m(M,A){return function(R){var x=[],W=-1,P=0,j=M.length,Z,Lt,ur;for(R instanceof Date||(R=new Date(+R));++W<j;)M.charCodeAt(W)===37&&(x.push(M.slice(P,W)),(Lt=Mi[Z=M.charAt(++W)])!=null?Z=M.charAt(++W):Lt=Z==="e"?" ":"0",(ur=A[Z])&&(Z=ur(R,Lt)),x.push(Z),P=W+1);return x.push(M.slice(P,W)),x.join("")}}function S(M,A){return function(R){var x=wn(1900,void 0,1),W=N(x,M,R+="",0),P,j;if(W!=R.length)return null;if("Q"in x)return new Date(x.Q);if("s"in x)return new Date(x.s*1e3+("L"in x?x.L:0));if(A&&!("Z"in x)&&(x.Z=0),"p"in x&&(x.H=x.H%12+x.p*12),x.m===void 0&&(x.m="q"in x?x.q:0),"V"in x){if(x.V<1||x.V>53)return null;"w"in x||(x.w=1),"Z"in x?(P=qe(wn(x.y,0,1)),j=P.getUTCDay(),P=j>4||j===0?bn.ceil(P):bn(P),P=an.offset(P,(x.V-1)*7),x.y=P.getUTCFullYear(),x.m=P.getUTCMonth(),x.d=P.getUTCDate()+(x.w+6)%7):(P=Oe(wn(x.y,0,1)),j=P.getDay(),P=j>4||j===0?_n.ceil(P):_n(P),P=on.offset(P,(x.V-1)*7),x.y=P.getFullYear(),x.m=P.getMonth(),x.d=P.getDate()+(x.w+6)%7)}else("W"in x||"U"in x)&&("w"in x||(x.w="u"in x?x.u%7:"W"in x?1:0),j="Z"in x?qe(wn(x.y,0,1)).getUTCDay():Oe(wn(x.y,0,1)).getDay(),x.m=0,x.d="W"in x?(x.w+6)%7+x.W*7-(j+5)%7:x.w+x.U*7-(j+6)%7);return"Z"in x?(x.H+=x.Z/100|0,x.M+=x.Z%100,qe(x)):Oe(x)}}function N(M,A,R,x){for(var W=0,P=A.length,j=R.length,Z,Lt;W<P;){if(x>=j)return-1;if(Z=A.charCodeAt(W++),Z===37){if(Z=A.charAt(W++),Lt=v[Z in Mi?A.charAt(W++):Z],!Lt||(x=Lt(M,R,x))<0)return-1}else if(Z!=R.charCodeAt(x++))return-1}return x}function L(M,A,R){var x=u.exec(A.slice(R));return x?(M.p=f.get(x[0].toLowerCase()),R+x[0].length):-1}function E(M,A,R){var x=p.exec(A.slice(R));return x?(M.w=g.get(x[0].toLowerCase()),R+x[0].length):-1}function z(M,A,R){var x=l.exec(A.slice(R));return x?(M.w=h.get(x[0].toLowerCase()),R+x[0].length):-1}function C(M,A,R){var x=_.exec(A.slice(R));return x?(M.m=b.get(x[0].toLowerCase()),R+x[0].length):-1}function I(M,A,R){var x=y.exec(A.slice(R));return x?(M.m=w.get(x[0].toLowerCase()),R+x[0].length):-1}function U(M,A,R){return N(M,n,A,R)}function nt(M,A,R){return N(M,e,A,R)}function J(M,A,R){return N(M,r,A,R)}function ot(M){return a[M.getDay()]}function Mt(M){return o[M.getDay()]}function dt(M){return c[M.getMonth()]}function X(M){return s[M.getMonth()]}function kt(M){return i[+(M.getHours()>=12)]}function jt(M){return 1+~~(M.getMonth()/3)}function Pt(M){return a[M.getUTCDay()]}function he(M){return o[M.getUTCDay()]}function qo(M){return c[M.getUTCMonth()]}function Yo(M){return s[M.getUTCMonth()]}function zo(M){return i[+(M.getUTCHours()>=12)]}function Vo(M){return 1+~~(M.getUTCMonth()/3)}return{format:function(M){var A=m(M+="",T);return A.toString=function(){return M},A},parse:function(M){var A=S(M+="",!1);return A.toString=function(){return M},A},utcFormat:function(M){var A=m(M+="",k);return A.toString=function(){return M},A},utcParse:function(M){var A=S(M+="",!0);return A.toString=function(){return M},A}}}var Mi={"-":"",_:" ",0:"0"},O=/^\s*\d+/,qu=/^%/,Yu=/[\\^$*+?|[\]().{}]/g;function $(t,n,e){var r=t<0?"-":"",i=(r?-t:t)+"",o=i.length;return r+(o<e?new Array(e-o+1).join(n)+i:i)}function zu(t){return t.replace(Yu,"\\$&")}function vn(t){return new RegExp("^(?:"+t.map(zu).join("|")+")","i")}function Mn(t){return new Map(t.map((n,e)=>[n.toLowerCase(),e]))}function Vu(t,n,e){var r=O.exec(n.slice(e,e+1));return r?(t.w=+r[0],e+r[0].length):-1}function Wu(t,n,e){var r=O.exec(n.slice(e,e+1));return r?(t.u=+r[0],e+r[0].length):-1}function Bu(t,n,e){var r=O.exec(n.slice(e,e+2));return r?(t.U=+r[0],e+r[0].length):-1}function Xu(t,n,e){var r=O.exec(n.slice(e,e+2));return r?(t.V=+r[0],e+r[0].length):-1}function ju(t,n,e){var r=O.exec(n.slice(e,e+2));return r?(t.W=+r[0],e+r[0].length):-1}function ki(t,n,e){var r=O.exec(n.slice(e,e+4));return r?(t.y=+r[0],e+r[0].length):-1}function Ti(t,n,e){var r=O.exec(n.slice(e,e+2));return r?(t.y=+r[0]+(+r[0]>68?1900:2e3),e+r[0].length):-1}function Zu(t,n,e){var r=/^(Z)|([+-]\d\d)(?::?(\d\d))?/.exec(n.slice(e,e+6));return r?(t.Z=r[1]?0:-(r[2]+(r[3]||"00")),e+r[0].length):-1}function Gu(t,n,e){var r=O.exec(n.slice(e,e+1));return r?(t.q=r[0]*3-3,e+r[0].length):-1}function Qu(t,n,e){var r=O.exec(n.slice(e,e+2));return r?(t.m=r[0]-1,e+r[0].length):-1}function Ci(t,n,e){var r=O.exec(n.slice(e,e+2));return r?(t.d=+r[0],e+r[0].length):-1}function Ku(t,n,e){var r=O.exec(n.slice(e,e+3));return r?(t.m=0,t.d=+r[0],e+r[0].length):-1}function Si(t,n,e){var r=O.exec(n.slice(e,e+2));return r?(t.H=+r[0],e+r[0].length):-1}function Ju(t,n,e){var r=O.exec(n.slice(e,e+2));return r?(t.M=+r[0],e+r[0].length):-1}function tc(t,n,e){var r=O.exec(n.slice(e,e+2));return r?(t.S=+r[0],e+r[0].length):-1}function nc(t,n,e){var r=O.exec(n.slice(e,e+3));return r?(t.L=+r[0],e+r[0].length):-1}function ec(t,n,e){var r=O.exec(n.slice(e,e+6));return r?(t.L=Math.floor(r[0]/1e3),e+r[0].length):-1}function rc(t,n,e){var r=qu.exec(n.slice(e,e+1));return r?e+r[0].length:-1}function ic(t,n,e){var r=O.exec(n.slice(e));return r?(t.Q=+r[0],e+r[0].length):-1}function oc(t,n,e){var r=O.exec(n.slice(e));return r?(t.s=+r[0],e+r[0].length):-1}function Ai(t,n){return $(t.getDate(),n,2)}function ac(t,n){return $(t.getHours(),n,2)}function sc(t,n){return $(t.getHours()%12||12,n,2)}function uc(t,n){return $(1+on.count(pt(t),t),n,3)}function Pi(t,n){return $(t.getMilliseconds(),n,3)}function cc(t,n){return Pi(t,n)+"000"}function lc(t,n){return $(t.getMonth()+1,n,2)}function fc(t,n){return $(t.getMinutes(),n,2)}function hc(t,n){return $(t.getSeconds(),n,2)}function pc(t){var n=t.getDay();return n===0?7:n}function gc(t,n){return $(xn.count(pt(t)-1,t),n,2)}function Li(t){var n=t.getDay();return n>=4||n===0?qt(t):qt.ceil(t)}function dc(t,n){return t=Li(t),$(qt.count(pt(t),t)+(pt(t).getDay()===4),n,2)}function mc(t){return t.getDay()}function yc(t,n){return $(_n.count(pt(t)-1,t),n,2)}function xc(t,n){return $(t.getFullYear()%100,n,2)}function _c(t,n){return t=Li(t),$(t.getFullYear()%100,n,2)}function bc(t,n){return $(t.getFullYear()%1e4,n,4)}function wc(t,n){var e=t.getDay();return t=e>=4||e===0?qt(t):qt.ceil(t),$(t.getFullYear()%1e4,n,4)}function vc(t){var n=t.getTimezoneOffset();return(n>0?"-":(n*=-1,"+"))+$(n/60|0,"0",2)+$(n%60,"0",2)}function Ni(t,n){return $(t.getUTCDate(),n,2)}function Mc(t,n){return $(t.getUTCHours(),n,2)}function kc(t,n){return $(t.getUTCHours()%12||12,n,2)}function Tc(t,n){return $(1+an.count(it(t),t),n,3)}function Di(t,n){return $(t.getUTCMilliseconds(),n,3)}function Cc(t,n){return Di(t,n)+"000"}function Sc(t,n){return $(t.getUTCMonth()+1,n,2)}function Ac(t,n){return $(t.getUTCMinutes(),n,2)}function Nc(t,n){return $(t.getUTCSeconds(),n,2)}function Rc(t){var n=t.getUTCDay();return n===0?7:n}function $c(t,n){return $(sn.count(it(t)-1,t),n,2)}function Ii(t){var n=t.getUTCDay();return n>=4||n===0?zt(t):zt.ceil(t)}function Ec(t,n){return t=Ii(t),$(zt.count(it(t),t)+(it(t).getUTCDay()===4),n,2)}function Pc(t){return t.getUTCDay()}function Lc(t,n){return $(bn.count(it(t)-1,t),n,2)}function Dc(t,n){return $(t.getUTCFullYear()%100,n,2)}function Ic(t,n){return t=Ii(t),$(t.getUTCFullYear()%100,n,2)}function Uc(t,n){return $(t.getUTCFullYear()%1e4,n,4)}function Hc(t,n){var e=t.getUTCDay();return t=e>=4||e===0?zt(t):zt.ceil(t),$(t.getUTCFullYear()%1e4,n,4)}function Fc(){return"+0000"}function Ri(){return"%"}function $i(t){return+t}function Ei(t){return Math.floor(+t/1e3)}var un,Ui,Oc,ee,Hi;qc({dateTime:"%x, %X",date:"%-m/%-d/%Y",time:"%-I:%M:%S %p",periods:["AM","PM"],days:["Sunday","Monday","Tuesday","Wednesday","Thursday","Friday","Saturday"],shortDays:["Sun","Mon","Tue","Wed","Thu","Fri","Sat"],months:["January","February","March","April","May","June","July","August","September","October","November","December"],shortMonths:["Jan","Feb","Mar","Apr","May","Jun","Jul","Aug","Sep","Oct","Nov","Dec"]});function qc(t){return un=Ou(t),Ui=un.format,Oc=un.parse,ee=un.utcFormat,Hi=un.utcParse,un}var Fi="%Y-%m-%dT%H:%M:%S.%LZ";function Yc(t){return t.toISOString()}var Xf=Date.prototype.toISOString?Yc:ee(Fi);function zc(t){var n=new Date(t);return isNaN(n)?null:n}var jf=+new Date("2000-01-01T00:00:00.000Z")?zc:Hi(Fi);function ze(t,n){switch(arguments.length){case 0:break;case 1:this.range(t);break;default:this.range(n).domain(t);break}return this}function Vc(t){return function(){return t}}function Wc(t){return+t}var Oi=[0,1];function cn(t){return t}function Ye(t,n){return(n-=t=+t)?function(e){return(e-t)/n}:Vc(isNaN(n)?NaN:.5)}function Bc(t,n){var e;return t>n&&(e=t,t=n,n=e),function(r){return Math.max(t,Math.min(n,r))}}function Xc(t,n,e){var r=t[0],i=t[1],o=n[0],a=n[1];return i<r?(r=Ye(i,r),o=e(a,o)):(r=Ye(r,i),o=e(o,a)),function(s){return o(r(s))}}function jc(t,n,e){var r=Math.min(t.length,n.length)-1,i=new Array(r),o=new Array(r),a=-1;for(t[r]<t[0]&&(t=t.slice().reverse(),n=n.slice().reverse());++a<r;)i[a]=Ye(t[a],t[a+1]),o[a]=e(n[a],n[a+1]);return function(s){var c=lr(t,s,1,r)-1;return o[c](i[c](s))}}function Ve(t,n){return n.domain(t.domain()).range(t.range()).interpolate(t.interpolate()).clamp(t.clamp()).unknown(t.unknown())}function Vi(){var t=Oi,n=Oi,e=Qn,r,i,o,a=cn,s,c,u;function f(){var h=Math.min(t.length,n.length);return a!==cn&&(a=Bc(t[0],t[h-1])),s=h>2?jc:Xc,c=u=null,l}function l(h){return h==null||isNaN(h=+h)?o:(c||(c=s(t.map(r),n,e)))(r(a(h)))}return l.invert=function(h){return a(i((u||(u=s(n,t.map(r),rt)))(h)))},l.domain=function(h){return arguments.length?(t=Array.from(h,Wc),f()):t.slice()},l.range=function(h){return arguments.length?(n=Array.from(h),f()):n.slice()},l.rangeRound=function(h){return n=Array.from(h),e=hi,f()},l.clamp=function(h){return arguments.length?(a=h?!0:cn,f()):a!==cn},l.interpolate=function(h){return arguments.length?(e=h,f()):e},l.unknown=function(h){return arguments.length?(o=h,l):o},function(h,p){return r=h,i=p,f()}}function Wi(){return Vi()(cn,cn)}function Zc(t,n,e,r){var i=hn(t,n,e),o;switch(r=Kt(r??",f"),r.type){case"s":{var a=Math.max(Math.abs(t),Math.abs(n));return r.precision==null&&!isNaN(o=Pr(i,a))&&(r.precision=o),be(r,a)}case"":case"e":case"g":case"p":case"r":{r.precision==null&&!isNaN(o=Lr(i,Math.max(Math.abs(t),Math.abs(n))))&&(r.precision=o-(r.type==="e"));break}case"f":case"%":{r.precision==null&&!isNaN(o=Er(i))&&(r.precision=o-(r.type==="%")*2);break}}return ut(r)}function Gc(t){var n=t.domain;return t.ticks=function(e){var r=n();return Pn(r[0],r[r.length-1],e??10)},t.tickFormat=function(e,r){var i=n();return Zc(i[0],i[i.length-1],e??10,r)},t.nice=function(e){e==null&&(e=10);var r=n(),i=0,o=r.length-1,a=r[i],s=r[o],c,u,f=10;for(s<a&&(u=a,a=s,s=u,u=i,i=o,o=u);f-- >0;){if(u=$n(a,s,e),u===c)return r[i]=a,r[o]=s,n(r);if(u>0)a=Math.floor(a/u)*u,s=Math.ceil(s/u)*u;else if(u<0)a=Math.ceil(a*u)/u,s=Math.floor(s*u)/u;else break;c=u}return t},t}function re(){var t=Wi();return t.copy=function(){return Ve(t,re())},ze.apply(t,arguments),Gc(t)}function Bi(t,n){t=t.slice();var e=0,r=t.length-1,i=t[e],o=t[r],a;return o<i&&(a=e,e=r,r=a,a=i,i=o,o=a),t[e]=n.floor(i),t[r]=n.ceil(o),t}function qi(t){return Math.log(t)}function Yi(t){return Math.exp(t)}function Qc(t){return-Math.log(-t)}function Kc(t){return-Math.exp(-t)}function Jc(t){return isFinite(t)?+("1e"+t):t<0?0:t}function tl(t){return t===10?Jc:t===Math.E?Math.exp:n=>Math.pow(t,n)}function nl(t){return t===Math.E?Math.log:t===10&&Math.log10||t===2&&Math.log2||(t=Math.log(t),n=>Math.log(n)/t)}function zi(t){return(n,e)=>-t(-n,e)}function el(t){let n=t(qi,Yi),e=n.domain,r=10,i,o;function a(){return i=nl(r),o=tl(r),e()[0]<0?(i=zi(i),o=zi(o),t(Qc,Kc)):t(qi,Yi),n}return n.base=function(s){return arguments.length?(r=+s,a()):r},n.domain=function(s){return arguments.length?(e(s),a()):e()},n.ticks=s=>{let c=e(),u=c[0],f=c[c.length-1],l=f<u;l&&([u,f]=[f,u]);let h=i(u),p=i(f),g,y,w=s==null?10:+s,_=[];if(!(r%1)&&p-h<w){if(h=Math.floor(h),p=Math.ceil(p),u>0){for(;h<=p;++h)for(g=1;g<r;++g)if(y=h<0?g/o(-h):g*o(h),!(y<u)){if(y>f)break;_.push(y)}}else for(;h<=p;++h)for(g=r-1;g>=1;--g)if(y=h>0?g/o(-h):g*o(h),!(y<u)){if(y>f)break;_.push(y)}_.length*2<w&&(_=Pn(u,f,w))}else _=Pn(h,p,Math.min(p-h,w)).map(o);return l?_.reverse():_},n.tickFormat=(s,c)=>{if(s==null&&(s=10),c==null&&(c=r===10?"s":","),typeof c!="function"&&(!(r%1)&&(c=Kt(c)).precision==null&&(c.trim=!0),c=ut(c)),s===1/0)return c;let u=Math.max(1,r*s/n.ticks().length);return f=>{let l=f/o(Math.round(i(f)));return l*r<r-.5&&(l*=r),l<=u?c(f):""}},n.nice=()=>e(Bi(e(),{floor:s=>o(Math.floor(i(s))),ceil:s=>o(Math.ceil(i(s)))})),n}function kn(){let t=el(Vi()).domain([1,10]);return t.copy=()=>Ve(t,kn()).base(t.base()),ze.apply(t,arguments),t}function rl(t){return new Date(t)}function il(t){return t instanceof Date?+t:Math.round(t)}function Xi(t,n,e,r,i,o,a,s,c,u){var f=Wi(),l=f.invert,h=f.domain,p=u(".%L"),g=u(":%S"),y=u("%I:%M"),w=u("%I %p"),_=u("%a %d"),b=u("%b %d"),T=u("%B"),k=u("%Y");function v(m){return(c(m)<m?p:s(m)<m?g:a(m)<m?y:o(m)<m?w:r(m)<m?i(m)<m?_:b:e(m)<m?T:k)(m)}return f.invert=function(m){return new Date(Math.round(l(m)))},f.domain=function(m){return arguments.length?h(Array.from(m,il)):h().map(rl)},f.ticks=function(m){var S=h();return t(S[0],S[S.length-1],m??10)},f.tickFormat=function(m,S){return S==null?v:u(S)},f.nice=function(m){var S=h();return(!m||typeof m.range!="function")&&(m=n(S[0],S[S.length-1],m??10)),m?h(Bi(S,m)):f},f.copy=function(){return Ve(f,Xi(t,n,e,r,i,o,a,s,c,u))},f}function ji(){return ze.apply(Xi(wi,vi,it,ne,sn,an,te,Jn,$t,ee).domain([Date.UTC(2e3,0,1),Date.UTC(2e3,0,2)]),arguments)}var ie=6.2;function wt([t,n],e=.04){let r=(n-t||Math.abs(t)||1)*e;return[t-r,n+r]}function Q(t,n){let e=re().domain(t),r=Math.max(...t.map(Math.abs)),i=r>=1e7||r<.001?"~e":r>=1e4?",f":"f";function o(a,s){let c=Math.max(Math.floor(a/s),2),u=e.tickFormat(c,i);return e.ticks(c).map(f=>({value:f,text:f?u(f):"0"}))}return{label:n,domain:t,ticks:o}}function Zi(t){let[n,e]=t.map(Math.log10);function r(i,o){if(e-n<.8)return Q(t).ticks(i,o);let a=i/o/(e-n),s=Math.ceil(1/a),c=a>2.5?[1,2,5]:a>1.3?[1,3]:[1];return Nt(Math.floor(n/s)*s,e,s).flatMap(u=>c.map(f=>+`${f}e${u}`)).filter(u=>u>=t[0]&&u<=t[1]).map(u=>({value:u,text:u>=1e4?ut("~e")(u):ct(u)}))}return{domain:t,log:!0,ticks:r}}function Tn(t,n=!1){return{domain:t,log:n,ticks:()=>[]}}function Cn(t){let{levels:n,domain:e,name:r}=t;if(n){let a=s=>{let c=Math.max(Math.min(s/n.length/ie-1,18),7);return n.map((u,f)=>({value:f,text:On(u,Math.floor(c))}))};return{label:r,domain:[-.5,n.length-.5],ticks:a}}if(t.kind==="number")return Q(e,r);let i=ji().domain(e.map(a=>a*Hn));return{label:r,domain:e,ticks:(a,s)=>i.ticks(Math.max(a/s,2)).map(c=>({value:+c/Hn,text:i.tickFormat()(c)}))}}function oe(t){let n=Math.min(t.domain[0],wt(t.span,.012)[0]);return Cn({...t,domain:[n,t.domain[1]]})}function We(t,n){return(t.log?kn():re()).domain(t.domain).range(n)}function Vt(t,n=.618034){let e=t.values??[];return t.levels?e.map((r,i)=>r+(i*n%1-.5)*.44):e}var K=class{node;svg=Cr("svg");axes=this.svg.append("g");area=this.svg.append("svg").attr("class","gp-area");marks=this.area.append("g");overlay=this.area.append("g");origin=[0,0];constructor(n){this.node=d("div","gp-chart",this.svg.node()),this.node.dataset.chart=n,this.node.role="img"}get size(){return[this.node.clientWidth,this.node.clientHeight]}get corner(){let n=this.node.getBoundingClientRect();return[n.left+this.origin[0],n.top+this.origin[1]]}begin(n,e,r){let[i,o]=this.size,a=6,s=Math.max(o-a-(e.label?36:19),1),c=r.ticks(s,s<120?24:42),u=st(c,v=>v.text.length)??0,f=Math.ceil(u*ie)+(r.label?26:u?8:0),l=Math.max(i-f-2,1),h=We(e,[0,l]),p=We(r,[s,0]);this.node.ariaLabel=n,this.origin=[f,a],this.area.attr("x",f).attr("y",a).attr("width",l).attr("height",s),this.marks.selectChildren().remove();let g=this.axes.attr("transform",`translate(${f},${a})`);g.selectChildren().remove();let y=(v,m,S,N)=>g.append("text").attr("class",m).attr("x",S).attr("y",N).text(v),w="",_=1/0;for(let v of c){let m=Math.round(p(v.value))+.5;m>_||(_=m-13,w+=`M0,${m}H${l}`,y(v.text,"gp-tick-up",-6,m+3.5))}let b=`M0,${s+.5}H${l}`,T=-f;for(let v of e.ticks(l,l<300?56:80)){let m=Math.round(h(v.value))+.5,S=v.text.length*ie/2,N=Math.min(Math.max(m,S-f),l+2-S);b+=`M${m},${s}v4`,!(N-S<T)&&(T=N+S+6,y(v.text,"gp-tick",N,s+16))}g.append("path").attr("class","gp-gridlines").attr("d",w),g.append("path").attr("class","gp-baseline").attr("d",b);let k=(v,m)=>On(v,Math.floor(m/6));return e.label&&y(k(e.label,l),"gp-label",l/2,s+32),r.label&&y(k(r.label,s),"gp-label",-s/2,11-f).attr("transform","rotate(-90)"),{layer:this.marks,x:h,y:p,width:l,height:s}}};var Sn=Math.PI,Be=2*Sn,Wt=1e-6,ol=Be-Wt;function Gi(t){this._+=t[0];for(let n=1,e=t.length;n<e;++n)this._+=arguments[n]+t[n]}function al(t){let n=Math.floor(t);if(!(n>=0))throw new Error(`invalid digits: ${t}`);if(n>15)return Gi;let e=10**n;return function(r){this._+=r[0];for(let i=1,o=r.length;i<o;++i)this._+=Math.round(arguments[i]*e)/e+r[i]}}function Qi(t,n,e,r){return t===e&&n===r}function sl(t){let n=Math.floor(t);if(!(n<=15))return Qi;let e=10**n,r=function(i){return Math.round(i*e)};return function(i,o,a,s){return r(i)===r(a)&&r(o)===r(s)}}var ln=class{constructor(n){this._x0=this._y0=this._x1=this._y1=null,this._="",this._append=n==null?Gi:al(n),this._equal=n==null?Qi:sl(n)}moveTo(n,e){this._append`M${this._x0=this._x1=+n},${this._y0=this._y1=+e}`}closePath(){this._x1!==null&&(this._x1=this._x0,this._y1=this._y0,this._append`Z`)}lineTo(n,e){this._append`L${this._x1=+n},${this._y1=+e}`}quadraticCurveTo(n,e,r,i){this._append`Q${+n},${+e},${this._x1=+r},${this._y1=+i}`}bezierCurveTo(n,e,r,i,o,a){this._append`C${+n},${+e},${+r},${+i},${this._x1=+o},${this._y1=+a}`}arcTo(n,e,r,i,o){if(n=+n,e=+e,r=+r,i=+i,o=+o,o<0)throw new Error(`negative radius: ${o}`);let a=this._x1,s=this._y1,c=r-n,u=i-e,f=a-n,l=s-e,h=f*f+l*l;if(this._x1===null)this._append`M${this._x1=n},${this._y1=e}`;else if(h>Wt)if(!(Math.abs(l*c-u*f)>Wt)||!o)this._append`L${this._x1=n},${this._y1=e}`;else{let p=r-a,g=i-s,y=c*c+u*u,w=p*p+g*g,_=Math.sqrt(y),b=Math.sqrt(h),T=o*Math.tan((Sn-Math.acos((y+h-w)/(2*_*b)))/2),k=T/b,v=T/_;Math.abs(k-1)>Wt&&this._append`L${n+k*f},${e+k*l}`,this._append`A${o},${o},0,0,${+(l*p>f*g)},${this._x1=n+v*c},${this._y1=e+v*u}`}}arc(n,e,r,i,o,a){if(n=+n,e=+e,r=+r,a=!!a,r<0)throw new Error(`negative radius: ${r}`);let s=r*Math.cos(i),c=r*Math.sin(i),u=n+s,f=e+c,l=1^a,h=a?i-o:o-i;if(this._x1===null?this._append`M${u},${f}`:(Math.abs(this._x1-u)>Wt||Math.abs(this._y1-f)>Wt)&&this._append`L${u},${f}`,!!r){if(h<0&&(h=h%Be+Be),h>ol)this._append`A${r},${r},0,1,${l},${n-s},${e-c}A${r},${r},0,1,${l},${this._x1=u},${this._y1=f}`;else if(h>Wt){let p=n+r*Math.cos(o),g=e+r*Math.sin(o);if(h>=Sn&&this._equal(u,f,p,g)){h/=2;let y=i+h;this._append`A${r},${r},0,${+(h>=Sn)},${l},${n+r*Math.cos(y)},${e+r*Math.sin(y)}`}this._append`A${r},${r},0,${+(h>=Sn)},${l},${this._x1=p},${this._y1=g}`}}}rect(n,e,r,i){this._append`M${this._x0=this._x1=+n},${this._y0=this._y1=+e}h${r=+r}v${+i}h${-r}Z`}toString(){return this._}};function ul(){return new ln}ul.prototype=ln.prototype;function q(t){return function(){return t}}var cl=Math.cos;var je=Math.sin,fn=Math.sqrt,Ki=1e-12,ae=Math.PI,_h=ae/2,ro=2*ae;function io(t){let n=3;return t.digits=function(e){if(!arguments.length)return n;if(e==null)n=null;else{let r=Math.floor(e);if(!(r>=0))throw new RangeError(`invalid digits: ${e}`);n=r}return t},()=>new ln(n)}var bh=Array.prototype.slice;function oo(t){return typeof t=="object"&&"length"in t?t:Array.from(t)}function ao(t){this._context=t}ao.prototype={areaStart:function(){this._line=0},areaEnd:function(){this._line=NaN},lineStart:function(){this._point=0},lineEnd:function(){(this._line||this._line!==0&&this._point===1)&&this._context.closePath(),this._line=1-this._line},point:function(t,n){switch(t=+t,n=+n,this._point){case 0:this._point=1,this._line?this._context.lineTo(t,n):this._context.moveTo(t,n);break;case 1:this._point=2;default:this._context.lineTo(t,n);break}}};function Ge(t){return new ao(t)}function so(t){return t[0]}function uo(t){return t[1]}function Qe(t,n){var e=q(!0),r=null,i=Ge,o=null,a=io(s);t=typeof t=="function"?t:t===void 0?so:q(t),n=typeof n=="function"?n:n===void 0?uo:q(n);function s(c){var u,f=(c=oo(c)).length,l,h=!1,p;for(r==null&&(o=i(p=a())),u=0;u<=f;++u)!(u<f&&e(l=c[u],u,c))===h&&((h=!h)?o.lineStart():o.lineEnd()),h&&o.point(+t(l,u,c),+n(l,u,c));if(p)return o=null,p+""||null}return s.x=function(c){return arguments.length?(t=typeof c=="function"?c:q(+c),s):t},s.y=function(c){return arguments.length?(n=typeof c=="function"?c:q(+c),s):n},s.defined=function(c){return arguments.length?(e=typeof c=="function"?c:q(!!c),s):e},s.curve=function(c){return arguments.length?(i=c,r!=null&&(o=i(r)),s):i},s.context=function(c){return arguments.length?(c==null?r=o=null:o=i(r=c),s):r},s}function co(t,n,e){var r=null,i=q(!0),o=null,a=Ge,s=null,c=io(u);t=typeof t=="function"?t:t===void 0?so:q(+t),n=typeof n=="function"?n:q(n===void 0?0:+n),e=typeof e=="function"?e:e===void 0?uo:q(+e);function u(l){var h,p,g,y=(l=oo(l)).length,w,_=!1,b,T=new Array(y),k=new Array(y);for(o==null&&(s=a(b=c())),h=0;h<=y;++h){if(!(h<y&&i(w=l[h],h,l))===_)if(_=!_)p=h,s.areaStart(),s.lineStart();else{for(s.lineEnd(),s.lineStart(),g=h-1;g>=p;--g)s.point(T[g],k[g]);s.lineEnd(),s.areaEnd()}_&&(T[h]=+t(w,h,l),k[h]=+n(w,h,l),s.point(r?+r(w,h,l):T[h],e?+e(w,h,l):k[h]))}if(b)return s=null,b+""||null}function f(){return Qe().defined(i).curve(a).context(o)}return u.x=function(l){return arguments.length?(t=typeof l=="function"?l:q(+l),r=null,u):t},u.x0=function(l){return arguments.length?(t=typeof l=="function"?l:q(+l),u):t},u.x1=function(l){return arguments.length?(r=l==null?null:typeof l=="function"?l:q(+l),u):r},u.y=function(l){return arguments.length?(n=typeof l=="function"?l:q(+l),e=null,u):n},u.y0=function(l){return arguments.length?(n=typeof l=="function"?l:q(+l),u):n},u.y1=function(l){return arguments.length?(e=l==null?null:typeof l=="function"?l:q(+l),u):e},u.lineX0=u.lineY0=function(){return f().x(t).y(n)},u.lineY1=function(){return f().x(t).y(e)},u.lineX1=function(){return f().x(r).y(n)},u.defined=function(l){return arguments.length?(i=typeof l=="function"?l:q(!!l),u):i},u.curve=function(l){return arguments.length?(a=l,o!=null&&(s=a(o)),u):a},u.context=function(l){return arguments.length?(l==null?o=s=null:s=a(o=l),u):o},u}var wh=ll(Ge);function lo(t){this._curve=t}lo.prototype={areaStart:function(){this._curve.areaStart()},areaEnd:function(){this._curve.areaEnd()},lineStart:function(){this._curve.lineStart()},lineEnd:function(){this._curve.lineEnd()},point:function(t,n){this._curve.point(n*Math.sin(t),n*-Math.cos(t))}};function ll(t){function n(e){return new lo(t(e))}return n._curve=t,n}var vh=fn(3);var fl=fn(1/3),Mh=fl*2;var fo=je(ae/10)/je(7*ae/10),kh=je(ro/10)*fo,Th=-cl(ro/10)*fo;var Ch=fn(3);var Sh=fn(3);var Ah=fn(3)/2,hl=1/fn(12),Nh=(hl/2+1)*3;function Et(){}function se(t,n,e){t._context.bezierCurveTo((2*t._x0+t._x1)/3,(2*t._y0+t._y1)/3,(t._x0+2*t._x1)/3,(t._y0+2*t._y1)/3,(t._x0+4*t._x1+n)/6,(t._y0+4*t._y1+e)/6)}function Ke(t){this._context=t}Ke.prototype={areaStart:function(){this._line=0},areaEnd:function(){this._line=NaN},lineStart:function(){this._x0=this._x1=this._y0=this._y1=NaN,this._point=0},lineEnd:function(){switch(this._point){case 3:se(this,this._x1,this._y1);case 2:this._context.lineTo(this._x1,this._y1);break}(this._line||this._line!==0&&this._point===1)&&this._context.closePath(),this._line=1-this._line},point:function(t,n){switch(t=+t,n=+n,this._point){case 0:this._point=1,this._line?this._context.lineTo(t,n):this._context.moveTo(t,n);break;case 1:this._point=2;break;case 2:this._point=3,this._context.lineTo((5*this._x0+this._x1)/6,(5*this._y0+this._y1)/6);default:se(this,t,n);break}this._x0=this._x1,this._x1=t,this._y0=this._y1,this._y1=n}};function pl(t){this._context=t}pl.prototype={areaStart:Et,areaEnd:Et,lineStart:function(){this._x0=this._x1=this._x2=this._x3=this._x4=this._y0=this._y1=this._y2=this._y3=this._y4=NaN,this._point=0},lineEnd:function(){switch(this._point){case 1:{this._context.moveTo(this._x2,this._y2),this._context.closePath();break}case 2:{this._context.moveTo((this._x2+2*this._x3)/3,(this._y2+2*this._y3)/3),this._context.lineTo((this._x3+2*this._x2)/3,(this._y3+2*this._y2)/3),this._context.closePath();break}case 3:{this.point(this._x2,this._y2),this.point(this._x3,this._y3),this.point(this._x4,this._y4);break}}},point:function(t,n){switch(t=+t,n=+n,this._point){case 0:this._point=1,this._x2=t,this._y2=n;break;case 1:this._point=2,this._x3=t,this._y3=n;break;case 2:this._point=3,this._x4=t,this._y4=n,this._context.moveTo((this._x0+4*this._x1+t)/6,(this._y0+4*this._y1+n)/6);break;default:se(this,t,n);break}this._x0=this._x1,this._x1=t,this._y0=this._y1,this._y1=n}};function gl(t){this._context=t}gl.prototype={areaStart:function(){this._line=0},areaEnd:function(){this._line=NaN},lineStart:function(){this._x0=this._x1=this._y0=this._y1=NaN,this._point=0},lineEnd:function(){(this._line||this._line!==0&&this._point===3)&&this._context.closePath(),this._line=1-this._line},point:function(t,n){switch(t=+t,n=+n,this._point){case 0:this._point=1;break;case 1:this._point=2;break;case 2:this._point=3;var e=(this._x0+4*this._x1+t)/6,r=(this._y0+4*this._y1+n)/6;this._line?this._context.lineTo(e,r):this._context.moveTo(e,r);break;case 3:this._point=4;default:se(this,t,n);break}this._x0=this._x1,this._x1=t,this._y0=this._y1,this._y1=n}};function ho(t,n){this._basis=new Ke(t),this._beta=n}ho.prototype={lineStart:function(){this._x=[],this._y=[],this._basis.lineStart()},lineEnd:function(){var t=this._x,n=this._y,e=t.length-1;if(e>0)for(var r=t[0],i=n[0],o=t[e]-r,a=n[e]-i,s=-1,c;++s<=e;)c=s/e,this._basis.point(this._beta*t[s]+(1-this._beta)*(r+c*o),this._beta*n[s]+(1-this._beta)*(i+c*a));this._x=this._y=null,this._basis.lineEnd()},point:function(t,n){this._x.push(+t),this._y.push(+n)}};var Rh=(function t(n){function e(r){return n===1?new Ke(r):new ho(r,n)}return e.beta=function(r){return t(+r)},e})(.85);function ue(t,n,e){t._context.bezierCurveTo(t._x1+t._k*(t._x2-t._x0),t._y1+t._k*(t._y2-t._y0),t._x2+t._k*(t._x1-n),t._y2+t._k*(t._y1-e),t._x2,t._y2)}function Je(t,n){this._context=t,this._k=(1-n)/6}Je.prototype={areaStart:function(){this._line=0},areaEnd:function(){this._line=NaN},lineStart:function(){this._x0=this._x1=this._x2=this._y0=this._y1=this._y2=NaN,this._point=0},lineEnd:function(){switch(this._point){case 2:this._context.lineTo(this._x2,this._y2);break;case 3:ue(this,this._x1,this._y1);break}(this._line||this._line!==0&&this._point===1)&&this._context.closePath(),this._line=1-this._line},point:function(t,n){switch(t=+t,n=+n,this._point){case 0:this._point=1,this._line?this._context.lineTo(t,n):this._context.moveTo(t,n);break;case 1:this._point=2,this._x1=t,this._y1=n;break;case 2:this._point=3;default:ue(this,t,n);break}this._x0=this._x1,this._x1=this._x2,this._x2=t,this._y0=this._y1,this._y1=this._y2,this._y2=n}};var $h=(function t(n){function e(r){return new Je(r,n)}return e.tension=function(r){return t(+r)},e})(0);function tr(t,n){this._context=t,this._k=(1-n)/6}tr.prototype={areaStart:Et,areaEnd:Et,lineStart:function(){this._x0=this._x1=this._x2=this._x3=this._x4=this._x5=this._y0=this._y1=this._y2=this._y3=this._y4=this._y5=NaN,this._point=0},lineEnd:function(){switch(this._point){case 1:{this._context.moveTo(this._x3,this._y3),this._context.closePath();break}case 2:{this._context.lineTo(this._x3,this._y3),this._context.closePath();break}case 3:{this.point(this._x3,this._y3),this.point(this._x4,this._y4),this.point(this._x5,this._y5);break}}},point:function(t,n){switch(t=+t,n=+n,this._point){case 0:this._point=1,this._x3=t,this._y3=n;break;case 1:this._point=2,this._context.moveTo(this._x4=t,this._y4=n);break;case 2:this._point=3,this._x5=t,this._y5=n;break;default:ue(this,t,n);break}this._x0=this._x1,this._x1=this._x2,this._x2=t,this._y0=this._y1,this._y1=this._y2,this._y2=n}};var Eh=(function t(n){function e(r){return new tr(r,n)}return e.tension=function(r){return t(+r)},e})(0);function nr(t,n){this._context=t,this._k=(1-n)/6}nr.prototype={areaStart:function(){this._line=0},areaEnd:function(){this._line=NaN},lineStart:function(){this._x0=this._x1=this._x2=this._y0=this._y1=this._y2=NaN,this._point=0},lineEnd:function(){(this._line||this._line!==0&&this._point===3)&&this._context.closePath(),this._line=1-this._line},point:function(t,n){switch(t=+t,n=+n,this._point){case 0:this._point=1;break;case 1:this._point=2;break;case 2:this._point=3,this._line?this._context.lineTo(this._x2,this._y2):this._context.moveTo(this._x2,this._y2);break;case 3:this._point=4;default:ue(this,t,n);break}this._x0=this._x1,this._x1=this._x2,this._x2=t,this._y0=this._y1,this._y1=this._y2,this._y2=n}};var Ph=(function t(n){function e(r){return new nr(r,n)}return e.tension=function(r){return t(+r)},e})(0);function er(t,n,e){var r=t._x1,i=t._y1,o=t._x2,a=t._y2;if(t._l01_a>Ki){var s=2*t._l01_2a+3*t._l01_a*t._l12_a+t._l12_2a,c=3*t._l01_a*(t._l01_a+t._l12_a);r=(r*s-t._x0*t._l12_2a+t._x2*t._l01_2a)/c,i=(i*s-t._y0*t._l12_2a+t._y2*t._l01_2a)/c}if(t._l23_a>Ki){var u=2*t._l23_2a+3*t._l23_a*t._l12_a+t._l12_2a,f=3*t._l23_a*(t._l23_a+t._l12_a);o=(o*u+t._x1*t._l23_2a-n*t._l12_2a)/f,a=(a*u+t._y1*t._l23_2a-e*t._l12_2a)/f}t._context.bezierCurveTo(r,i,o,a,t._x2,t._y2)}function po(t,n){this._context=t,this._alpha=n}po.prototype={areaStart:function(){this._line=0},areaEnd:function(){this._line=NaN},lineStart:function(){this._x0=this._x1=this._x2=this._y0=this._y1=this._y2=NaN,this._l01_a=this._l12_a=this._l23_a=this._l01_2a=this._l12_2a=this._l23_2a=this._point=0},lineEnd:function(){switch(this._point){case 2:this._context.lineTo(this._x2,this._y2);break;case 3:this.point(this._x2,this._y2);break}(this._line||this._line!==0&&this._point===1)&&this._context.closePath(),this._line=1-this._line},point:function(t,n){if(t=+t,n=+n,this._point){var e=this._x2-t,r=this._y2-n;this._l23_a=Math.sqrt(this._l23_2a=Math.pow(e*e+r*r,this._alpha))}switch(this._point){case 0:this._point=1,this._line?this._context.lineTo(t,n):this._context.moveTo(t,n);break;case 1:this._point=2;break;case 2:this._point=3;default:er(this,t,n);break}this._l01_a=this._l12_a,this._l12_a=this._l23_a,this._l01_2a=this._l12_2a,this._l12_2a=this._l23_2a,this._x0=this._x1,this._x1=this._x2,this._x2=t,this._y0=this._y1,this._y1=this._y2,this._y2=n}};var Lh=(function t(n){function e(r){return n?new po(r,n):new Je(r,0)}return e.alpha=function(r){return t(+r)},e})(.5);function go(t,n){this._context=t,this._alpha=n}go.prototype={areaStart:Et,areaEnd:Et,lineStart:function(){this._x0=this._x1=this._x2=this._x3=this._x4=this._x5=this._y0=this._y1=this._y2=this._y3=this._y4=this._y5=NaN,this._l01_a=this._l12_a=this._l23_a=this._l01_2a=this._l12_2a=this._l23_2a=this._point=0},lineEnd:function(){switch(this._point){case 1:{this._context.moveTo(this._x3,this._y3),this._context.closePath();break}case 2:{this._context.lineTo(this._x3,this._y3),this._context.closePath();break}case 3:{this.point(this._x3,this._y3),this.point(this._x4,this._y4),this.point(this._x5,this._y5);break}}},point:function(t,n){if(t=+t,n=+n,this._point){var e=this._x2-t,r=this._y2-n;this._l23_a=Math.sqrt(this._l23_2a=Math.pow(e*e+r*r,this._alpha))}switch(this._point){case 0:this._point=1,this._x3=t,this._y3=n;break;case 1:this._point=2,this._context.moveTo(this._x4=t,this._y4=n);break;case 2:this._point=3,this._x5=t,this._y5=n;break;default:er(this,t,n);break}this._l01_a=this._l12_a,this._l12_a=this._l23_a,this._l01_2a=this._l12_2a,this._l12_2a=this._l23_2a,this._x0=this._x1,this._x1=this._x2,this._x2=t,this._y0=this._y1,this._y1=this._y2,this._y2=n}};var Dh=(function t(n){function e(r){return n?new go(r,n):new tr(r,0)}return e.alpha=function(r){return t(+r)},e})(.5);function mo(t,n){this._context=t,this._alpha=n}mo.prototype={areaStart:function(){this._line=0},areaEnd:function(){this._line=NaN},lineStart:function(){this._x0=this._x1=this._x2=this._y0=this._y1=this._y2=NaN,this._l01_a=this._l12_a=this._l23_a=this._l01_2a=this._l12_2a=this._l23_2a=this._point=0},lineEnd:function(){(this._line||this._line!==0&&this._point===3)&&this._context.closePath(),this._line=1-this._line},point:function(t,n){if(t=+t,n=+n,this._point){var e=this._x2-t,r=this._y2-n;this._l23_a=Math.sqrt(this._l23_2a=Math.pow(e*e+r*r,this._alpha))}switch(this._point){case 0:this._point=1;break;case 1:this._point=2;break;case 2:this._point=3,this._line?this._context.lineTo(this._x2,this._y2):this._context.moveTo(this._x2,this._y2);break;case 3:this._point=4;default:er(this,t,n);break}this._l01_a=this._l12_a,this._l12_a=this._l23_a,this._l01_2a=this._l12_2a,this._l12_2a=this._l23_2a,this._x0=this._x1,this._x1=this._x2,this._x2=t,this._y0=this._y1,this._y1=this._y2,this._y2=n}};var Ih=(function t(n){function e(r){return n?new mo(r,n):new nr(r,0)}return e.alpha=function(r){return t(+r)},e})(.5);function dl(t){this._context=t}dl.prototype={areaStart:Et,areaEnd:Et,lineStart:function(){this._point=0},lineEnd:function(){this._point&&this._context.closePath()},point:function(t,n){t=+t,n=+n,this._point?this._context.lineTo(t,n):(this._point=1,this._context.moveTo(t,n))}};function Ji(t){return t<0?-1:1}function to(t,n,e){var r=t._x1-t._x0,i=n-t._x1,o=(t._y1-t._y0)/(r||i<0&&-0),a=(e-t._y1)/(i||r<0&&-0),s=(o*i+a*r)/(r+i);return(Ji(o)+Ji(a))*Math.min(Math.abs(o),Math.abs(a),.5*Math.abs(s))||0}function no(t,n){var e=t._x1-t._x0;return e?(3*(t._y1-t._y0)/e-n)/2:n}function Xe(t,n,e){var r=t._x0,i=t._y0,o=t._x1,a=t._y1,s=(o-r)/3;t._context.bezierCurveTo(r+s,i+s*n,o-s,a-s*e,o,a)}function Ze(t){this._context=t}Ze.prototype={areaStart:function(){this._line=0},areaEnd:function(){this._line=NaN},lineStart:function(){this._x0=this._x1=this._y0=this._y1=this._t0=NaN,this._point=0},lineEnd:function(){switch(this._point){case 2:this._context.lineTo(this._x1,this._y1);break;case 3:Xe(this,this._t0,no(this,this._t0));break}(this._line||this._line!==0&&this._point===1)&&this._context.closePath(),this._line=1-this._line},point:function(t,n){var e=NaN;if(t=+t,n=+n,!(t===this._x1&&n===this._y1)){switch(this._point){case 0:this._point=1,this._line?this._context.lineTo(t,n):this._context.moveTo(t,n);break;case 1:this._point=2;break;case 2:this._point=3,Xe(this,no(this,e=to(this,t,n)),e);break;default:Xe(this,this._t0,e=to(this,t,n));break}this._x0=this._x1,this._x1=t,this._y0=this._y1,this._y1=n,this._t0=e}}};function ml(t){this._context=new yo(t)}(ml.prototype=Object.create(Ze.prototype)).point=function(t,n){Ze.prototype.point.call(this,n,t)};function yo(t){this._context=t}yo.prototype={moveTo:function(t,n){this._context.moveTo(n,t)},closePath:function(){this._context.closePath()},lineTo:function(t,n){this._context.lineTo(n,t)},bezierCurveTo:function(t,n,e,r,i,o){this._context.bezierCurveTo(n,t,r,e,o,i)}};function yl(t){this._context=t}yl.prototype={areaStart:function(){this._line=0},areaEnd:function(){this._line=NaN},lineStart:function(){this._x=[],this._y=[]},lineEnd:function(){var t=this._x,n=this._y,e=t.length;if(e)if(this._line?this._context.lineTo(t[0],n[0]):this._context.moveTo(t[0],n[0]),e===2)this._context.lineTo(t[1],n[1]);else for(var r=eo(t),i=eo(n),o=0,a=1;a<e;++o,++a)this._context.bezierCurveTo(r[0][o],i[0][o],r[1][o],i[1][o],t[a],n[a]);(this._line||this._line!==0&&e===1)&&this._context.closePath(),this._line=1-this._line,this._x=this._y=null},point:function(t,n){this._x.push(+t),this._y.push(+n)}};function eo(t){var n,e=t.length-1,r,i=new Array(e),o=new Array(e),a=new Array(e);for(i[0]=0,o[0]=2,a[0]=t[0]+2*t[1],n=1;n<e-1;++n)i[n]=1,o[n]=4,a[n]=4*t[n]+2*t[n+1];for(i[e-1]=2,o[e-1]=7,a[e-1]=8*t[e-1]+t[e],n=1;n<e;++n)r=i[n]/o[n-1],o[n]-=r,a[n]-=r*a[n-1];for(i[e-1]=a[e-1]/o[e-1],n=e-2;n>=0;--n)i[n]=(a[n]-i[n+1])/o[n];for(o[e-1]=(t[e]+i[e-1])/2,n=0;n<e-1;++n)o[n]=2*t[n+1]-i[n+1];return[i,o]}function xl(t,n){this._context=t,this._t=n}xl.prototype={areaStart:function(){this._line=0},areaEnd:function(){this._line=NaN},lineStart:function(){this._x=this._y=NaN,this._point=0},lineEnd:function(){0<this._t&&this._t<1&&this._point===2&&this._context.lineTo(this._x,this._y),(this._line||this._line!==0&&this._point===1)&&this._context.closePath(),this._line>=0&&(this._t=1-this._t,this._line=1-this._line)},point:function(t,n){switch(t=+t,n=+n,this._point){case 0:this._point=1,this._line?this._context.lineTo(t,n):this._context.moveTo(t,n);break;case 1:this._point=2;default:{if(this._t<=0)this._context.lineTo(this._x,n),this._context.lineTo(t,n);else{var e=this._x*(1-this._t)+t*this._t;this._context.lineTo(e,this._y),this._context.lineTo(e,n)}break}}this._x=t,this._y=n}};function V(t,n,e){return t.layer.append("path").attr("class",n).attr("d",e)}function Bt(t,n,e,r){let i=Qe().defined(o=>Number.isFinite(t.y(o))).x((o,a)=>t.x(e[a])).y(o=>t.y(o)).digits(1);return V(t,n,i(r))}function xo(t,n,e,r,i){let o=co().defined((a,s)=>Number.isFinite(r[s]+i[s])).x(a=>t.x(a)).y0((a,s)=>t.y(r[s])).y1((a,s)=>t.y(i[s])).digits(1);return V(t,n,o(e))}function vt(t,n,e,r){let[i,o,a,s]=[t,n,e,r].map(c=>c.toFixed(1));return`M${i},${o}H${a}V${s}H${i}Z`}function gt(t,n,e,r,i=()=>!0){let o="";for(let[s,c]of e.entries())!i(s)||!Number.isFinite(c+r[s])||(o+=`M${t.x(c).toFixed(1)},${t.y(r[s]).toFixed(1)}h0`);let a=e.length>300?3.4:e.length>60?4.2:5.4;return V(t,`gp-dots ${n}`,o).attr("stroke-width",a)}var _o=9,bo={ArrowRight:1,ArrowLeft:-1,PageUp:10,PageDown:-10},Xt=class{constructor(n,e){this.view=n;this.chart=e;this.ring=e.overlay.append("circle").attr("class","gp-ring"),n.highlighters.push(r=>this.mark(this.rows,r)),e.node.tabIndex=0,e.node.addEventListener("pointermove",r=>this.onPointer(r)),e.node.addEventListener("keydown",r=>this.onKey(r));for(let r of["pointerleave","blur"])e.node.addEventListener(r,()=>this.inspect())}view;chart;plot;rows;model;step=-1;keyboardOnRows=!1;ring;aim(n,e,r){this.plot=n,this.rows=e,this.model=r,this.mark()}locate(n,e){if(!this.plot||!n||e===void 0)return;let r=[this.plot.x(n.xs[e]),this.plot.y(n.ys[e])];return r.every(Number.isFinite)?r:void 0}mark(n,e){let r=this.locate(n,e);this.ring.attr("r",r?5:0),r&&this.ring.attr("cx",r[0]).attr("cy",r[1])}inspect(n,e){this.view.highlight(n===this.rows?e:void 0),this.mark(n,e);let r=this.locate(n,e),[i,o]=this.chart.corner;!r||!n||e===void 0?this.view.tooltip.hide():this.view.tooltip.show(n.describe(e),i+r[0],o+r[1])}onPointer(n){let[e,r]=this.chart.corner,i=(a,s,c)=>{let u=l=>{let[h,p]=this.locate(a,l)??[1/0,1/0];return Math.hypot(e+h-n.clientX,s?0:r+p-n.clientY)},f=pr(Nt(a?.xs.length??0),u);return f!==void 0&&u(f)<c?f:void 0},o=i(this.rows,!1,this.model?_o:3*_o);o!==void 0?this.inspect(this.rows,o):this.inspect(this.model,i(this.model,!this.model?.fillsPlane,1/0))}onKey(n){let e=n.key==="ArrowUp"||n.key==="ArrowDown";if(!e&&!(n.key in bo))return;n.preventDefault(),e&&(this.keyboardOnRows=!this.keyboardOnRows);let r=this.keyboardOnRows&&this.rows||this.model||this.rows;if(!r)return;let i=Nt(r.xs.length).sort((o,a)=>r.xs[o]-r.xs[a]);this.step=Math.min(Math.max(this.step+(bo[n.key]??0),0),i.length-1),this.inspect(r,i[this.step])}};function rr(t,n){for(t.hidden=n.length===0;t.children.length>n.length;)t.lastChild?.remove();for(let[e,{label:r,value:i,help:o}]of n.entries()){let a=t.children[e]??t.appendChild(d("span","gp-statistic",d("span")," ",d("b")));Tt(a,o),D(a.children[0],r),D(a.children[1],i)}}function wo(t){let n=d("div","gp-title"),e=d("div","gp-facts"),r=d("span","gp-verdict");r.role="status";let i=d("span","gp-statistics"),o=Dt("Stop",()=>t.kernel.tell("stop"));o.dataset.help="Stop sampling and keep the draws so far.";let a=Dt("More draws",()=>t.kernel.tell("extend"));a.dataset.help="Continue the same chains in the background.";let s=d("div","gp-message"),c=d("div","gp-bar",d("div","gp-identity",n,e),d("div","gp-state",r,i,o,a)),u=d("div","gp-header",c,s);function f(){let{header:l}=t.snapshot;u.dataset.tone=l.tone,D(n,l.title),D(e,l.facts.join(" \xB7 ")),D(r,l.verdict),rr(i,l.statistics),o.hidden=!t.can("stop"),a.hidden=!t.can("extend"),s.hidden=!l.message,s.role=l.tone==="bad"?"alert":"note",D(s,l.message)}return{node:u,draw:f}}var ir=1.96;function _l({level:t,observed:n,help:e}){let r=d("span","gp-gauge gp-gauge-coverage",d("b"),d("i"));r.style.cssText=`--low:${100*t}%;--high:${100*t}%;--mid:${100*n}%`;let i=d("span","",`${lt(t)} holds `,d("b","",lt(n)));return Tt(d("span","gp-coverage",i,r),e)}function vo(t){let n=Ct("check","Leave-one-out check"),e=d("span","gp-statistics gp-end");n.head.append(e);let[r,i]=[new K("agreement"),new K("residuals")],o=[new Xt(t,r),new Xt(t,i)],a=d("span","gp-coverages"),s=at("outside","beyond \xB11.96 sd","About one row in twenty should be. Many in one place mean that the model misses something there.");n.body.append(d("div","gp-pair",r.node,i.node),d("div","gp-footer",a,d("span","gp-end",s)));let c=Y();function u(p,g,y,w,{residual:_}){let b=T=>Math.abs(_[T])>ir;gt(p,"gp-inside",y,w,T=>!b(T)),gt(p,"gp-outside",y,w,b),g.aim(p,{xs:y,ys:w,describe:T=>t.describeRow(T)})}function f(p,g,y){let w=wt(At([...p.fit,...g])),_=`Observed ${y} against its leave-one-out prediction`,b=r.begin(_,Q(w,p.fitLabel),Q(w,y));Bt(b,"gp-reference",w,w),u(b,o[0],p.fit,g,p)}function l(p){let g=t.axis();if(!g)return;let y=Math.max(st(p.residual,Math.abs)??0,3)*1.08,w=Q([-y,y],p.residualLabel),_=i.begin(`Residuals along ${g.name}`,oe(g),w);V(_,"gp-expected",vt(0,_.y(ir),_.width,_.y(-ir))),V(_,"gp-reference",`M0,${_.y(0)}H${_.width}`),u(_,o[1],Vt(g),p.residual,p)}function h(){let{check:p,rows:g,response:y,pending:w}=t.snapshot;if(n.show(!!p,w?.check),rr(e,p?.statistics??[]),!p||(a.hidden=!p.coverage,!c(p,t.axis()?.id,n.body.clientWidth,n.body.clientHeight)))return;a.replaceChildren(...(p.coverage??[]).map(_l));let _=p.observed??g?.y,b=!!_&&p.fit.length>0;r.node.parentElement.hidden=s.hidden=!b,!(!_||!y||!b)&&(f(p,_,p.observedLabel??y.label),l(p))}return{node:n.node,draw:h}}function bl({listed:t,profile:n}){let e=t.filter(({inclusion:o=1})=>o>=.5),r=At([.3,3,...e.flatMap(({relative:o=[]})=>o)]),i=n&&st(t,({share:o})=>o?.[2]);return{relative:kn().domain(r).nice().clamp(!0),share:o=>Math.min(o/(i||1),1),shareText:n?Dr:lt}}var wl=5,vl=[{key:"name",title:"Input",rank:t=>t.position},{key:"lengthscale",title:"Lengthscale",rank:t=>t.relative?.[1],read:({lengthscale:t,relative:n},e)=>t&&n&&{text:ct(t[1]),help:`95% interval ${Fn(t)}; about ${ct(n[1],2)} times the input's range.`,mark:n.map(e.relative)}},{key:"inclusion",title:"Inclusion",rank:({inclusion:t})=>t&&-t,read:({inclusion:t})=>t===void 0?void 0:{text:lt(t),help:`In the model in ${lt(t)} of the draws.`,mark:[t,t,t]}},{key:"share",title:"Share",rank:({share:t})=>t&&-t[1],read:({share:t},n)=>t&&{text:n.shareText(t[1]),help:`95% interval ${n.shareText(t[0])} to ${n.shareText(t[2])}.`,mark:t.map(n.share)}}];function Ml(t,{id:n,name:e},r){let i=Dt(e,()=>{},"gp-name");i.title=e;let o=r.slice(1).map(({key:c})=>{let u=d("span","gp-value"),f=d("span",`gp-gauge gp-gauge-${c}`,d("b"),d("i"));return{text:u,gauge:f,node:d("td","",d("span","gp-reading",u,f))}}),a=d("tr","",d("th","",i),...o.map(c=>c.node));a.addEventListener("click",()=>t.canShow(n)&&t.choose({axis:n}));function s(c,u){i.disabled=!t.canShow(n),i.ariaPressed=`${n===t.axisId}`,a.classList.toggle("gp-chosen",n===t.axisId),a.classList.toggle("gp-unlikely",(c.inclusion??1)<.5);for(let[f,{text:l,gauge:h,node:p}]of o.entries()){let g=r[f+1].read?.(c,u);D(l,g?.text??"\u2013"),p.dataset.help=g?.help??"",h.hidden=!g;let[y,w,_]=(g?.mark??[]).map(lt),b=`--low:${y};--mid:${w};--high:${_}`;h.getAttribute("style")!==b&&h.setAttribute("style",b)}}return{node:a,draw:s}}function kl(t,{profile:n,total:e}){if(!n)return;let{label:r,values:i}=n,o=t.begin(r,Q([0,e],r),Tn([0,st(i)||1])),a=o.width/i.length,s=(c,u)=>vt(u*a,o.y(c),(u+1)*a,o.height);V(o,"gp-bars",i.map(s).join(""))}function Mo(t){let n=Ct("inputs","Inputs"),e=Object.assign(d("input","gp-search"),{type:"search",maxLength:200});e.placeholder=e.ariaLabel="Find an input",e.addEventListener("input",t.redraw);let r=d("span","gp-muted");n.head.append(r,d("span","gp-end",e));let[i,o]=[d("tr"),d("tbody")],a=new K("profile");n.body.append(a.node,d("div","gp-scroll",d("table","",d("thead","",i),o)));let s=Y(),c=n.body.appendChild(d("div","gp-choices")),u=Y(),f=Y(),l=Y(),h=new Map,p;function g(b){p={column:b,sign:p?.column===b?-p.sign:1},t.redraw()}function y(b,{help:T}){if(s(t.snapshot.run,b.map(({key:k})=>k))){h.clear();let k=v=>{let m=Dt(v.title,()=>g(v),"");return m.dataset.help=v.key==="name"?"Click an input to see its curve.":T[v.key],d("th",`gp-column-${v.key}`,m)};i.replaceChildren(...b.map(k))}for(let[k,v]of b.entries()){let S=(v.key==="name"||v.key==="lengthscale")===(p?.sign===1)?"ascending":"descending";i.children[k].ariaSort=p?.column===v?S:null}}function w(b){let T=e.value.trim().toLowerCase(),{listed:k}=b;if(T&&k.length<b.total&&t.can("answer")){let{answer:v}=t.kernel.ask("search",{text:T},t.snapshot.revision);k=v?.inputs?.listed??k}return k.filter(({name:v})=>v.toLowerCase().includes(T))}function _(){let{inputs:b,pending:T}=t.snapshot;if(n.show(!!b,T?.inputs),e.hidden=!b||b.total<=12,e.hidden&&(e.value=""),r.hidden=e.hidden,!b)return;if(a.node.hidden=!b.profile,f(b.profile,a.size)&&kl(a,b),c.hidden=!b.choices||b.total>wl,u(b.choices)){let E=b.choices?.map(([z,C])=>d("div","",d("span","gp-muted",z),C));c.replaceChildren(...E??[])}let k=vl.filter(({key:E})=>E==="name"||b.help[E]);y(k,b);let v=w(b);if(p){let{column:E,sign:z}=p,C=I=>z*(E.rank(I)??z*Number.MAX_VALUE);v.sort((I,U)=>C(I)-C(U))}let m=v.length<b.total?`${v.length} of `:"";D(r,m+b.total.toLocaleString("en"));let S=bl(b);o.style.setProperty("--notch",lt(S.relative(1)));let N=h.size===0,L=v.map(E=>{let z=h.get(E.id)??Ml(t,E,k);return h.set(E.id,z),z.draw(E,S),z.node});(l(v.map(({id:E})=>E))||N)&&o.replaceChildren(...L)}return{node:n.node,draw:_}}var Tl=4;function Cl(t,{label:n,histogram:e,interval:r}){if(!e)return;let{domain:i,mass:o,prior:a}=e,s=t.begin(`Histogram of ${n}`,Zi(i),Tn([0,1.04])),c=s.width/o.length,u=st(o)||1,f={inside:"",outside:""};for(let[l,h]of o.entries()){if(h<=0)continue;let[p,g]=[l*c,(l+1)*c],y=!r||g>=s.x(r[0])&&p<=s.x(r[2]),w=s.y(h/u);f[y?"inside":"outside"]+=vt(p+.5,w,g-.5,s.height)}if(V(s,"gp-bars",f.inside),V(s,"gp-bars gp-tails",f.outside),a){let l=st(a)||1,h=a.map((g,y)=>s.x.invert((y+.5)*c)),p=a.map(g=>.8*g/l);Bt(s,"gp-prior",h,p)}}function Sl(t,{label:n,histogram:e,traces:r=[],draws:i=1}){if(!e)return;let o=Q([0,Math.max(i,10)]),a=t.begin(`Trace of ${n} in each chain`,o,Tn(e.domain,!0));for(let[s,c]of r.entries()){let u=Nt(c.length).map(f=>f*i/Math.max(c.length-1,1));Bt(a,`gp-trace gp-chain-${s%Tl}`,u,c)}}function Al(t){let[n,e]=[d("b"),d("span","gp-muted")],r=d("span","gp-name",n," ",e),[i,o]=[d("b"),d("span","gp-muted")],a=Tt(d("span","gp-estimate",i," ",o),"The posterior median, and the interval that holds 95% of the draws."),s=new K(`histogram-${t}`),c=new K(`traces-${t}`),u=d("div","gp-pair",s.node,c.node),f=d("div","gp-parameter",d("div","gp-line",r,a),u);function l(p){let{interval:g}=p;D(n,p.label),D(e,p.gloss),Tt(r,p.help),a.hidden=!g,D(i,g?ct(g[1]):""),D(o,g&&g[0]<g[2]?`(${Fn(g)})`:""),u.hidden=!p.histogram,f.classList.toggle("gp-fixed",!p.histogram)}function h(p){Cl(s,p),Sl(c,p)}return{node:f,describe:l,draw:h}}function ko(t){let n=Ct("posterior","Posterior"),e=at("prior","prior","What the model believed before seeing the response, stretched to the height of the chart so that its shape shows."),r=d("span","gp-legend gp-end",at("bars","draws","The draws of all chains, on a log scale. The pale tails lie outside the 95% interval."),e,at("chains","chains","Each chain's draws in order, on the histogram's scale. Chains that overlap and do not drift have converged."));n.head.append(r);let i=[],o=Y(),a=Y();function s(){let{parameters:c=[],pending:u}=t.snapshot;n.show(c.length>0,u?.posterior),r.hidden=!c.some(f=>f.histogram),e.hidden=!c.some(f=>f.histogram?.prior),o(c.map(({key:f})=>f))&&(i=c.map(({key:f})=>Al(f)),n.body.replaceChildren(...i.map(f=>f.node)));for(let[f,l]of i.entries())l.describe(c[f]);if(a(c,n.body.clientWidth,n.body.clientHeight))for(let[f,l]of i.entries())l.draw(c[f])}return{node:n.node,draw:s}}function ar({mean:t,bands:n}){let e=[...t,...n.flatMap(o=>[...o.lower,...o.upper])],[r=0,i=1]=At(e.filter(Number.isFinite));return[r,i]}function Nl(t,{grid:n,remote:e}){if(!e)return t.gaps??[];let r=o=>t.levels?o-.5:(n[Math.max(o-1,0)]+n[Math.min(o,n.length-1)])/2,i=[];for(let[o,a]of e.entries())a&&(e[o-1]?i[i.length-1][1]=r(o+1):i.push([r(o),r(o+1)]));return i}function Rl(t,[n,e]){let[r,i]=[t.x(n),t.x(e)-t.x(n)],o="";for(let s=-t.height;s<i;s+=7)o+=`M${s},${t.height}l${t.height},${-t.height}`;let a=t.layer.append("svg").attr("class","gp-gap");a.attr("x",r).attr("width",i).attr("height",t.height),a.append("rect").attr("width",i).attr("height",t.height),a.append("path").attr("d",o)}function To(t,n,{grid:e,bands:r}){for(let{key:i,lower:o,upper:a}of r){let s=`gp-band gp-${i}`;if(!n.levels)xo(t,s,e,o,a);else{let c=(u,f)=>vt(t.x(u-.3),t.y(a[f]),t.x(u+.3),t.y(o[f]));V(t,s,e.map(c).join(""))}}}function $l(t,{edges:n,heights:e}){let r=(i,o)=>vt(t.x(n[o]),t.y(i),t.x(n[o+1]),t.y(0));V(t,"gp-histogram",e.map(r).join(""))}function or(t,n,{grid:e,mean:r}){let i=(o,a)=>`M${t.x(o-.3)},${t.y(r[a])}H${t.x(o+.3)}`;n.levels?V(t,"gp-mean",e.map(i).join("")):Bt(t,"gp-mean",e,r)}function El(t,n,e,r){let i=a=>t.formatResponse(a),o=[[e.label,i(e.mean[r])]];for(let{label:a,lower:s,upper:c}of e.bands.toReversed())o.push([a,`${i(s[r])} to ${i(c[r])}`]);return{title:`${n.name} = ${mt(n,e.grid[r])}`,facts:o}}function Co(t,n,e,r,i,o){let{response:a,rows:s}=t.snapshot,c=`${a?.label} along ${r.name}. Arrow keys read out values.`,u=n.begin(c,oe(r),Q(o,a?.label)),f=t.choice.rows==="adjusted"?i?.adjusted:void 0,l=Vt(r),h=f??s?.y,p=i?Nl(r,i):[];i?.bars&&$l(u,i.bars),i&&To(u,r,i);for(let _ of p)Rl(u,_);let g=l.length>150;i&&!g&&or(u,r,i);let y=i?.near;h?y?(gt(u,"gp-rows gp-far",l,h,_=>!y[_]),gt(u,"gp-rows gp-near",l,h,_=>!!y[_])):gt(u,"gp-rows",l,h):V(u,"gp-rug",l.map(_=>`M${u.x(_)},${u.height}v-7`).join("")),i&&g&&or(u,r,i),e.aim(u,h&&{xs:l,ys:h,describe:_=>t.describeRow(_)},i&&{xs:i.grid,ys:i.mean,describe:_=>El(t,r,i,_)});let w=(i?.bands??[]).map(_=>at(_.key,_.label,_.help)).reverse();if(s&&l.length>0){let _=l.length<s.total?`${l.length} of the rows`:"rows",b=y?"The data. Rows far from the sliders' values are faint.":"The data. Point at a row to find it in the other charts.";w.push(at("rows",_,b))}return p.length>0&&w.push(at("gap","no data","No row lies near here, so the curve rests on the model's assumptions.")),w}function So(t,n,e){let{grid:r,label:i}=e,o=n.levels?n.domain:[r[0],r[r.length-1]],a={...Cn({...n,domain:o}),label:i},s=t.begin(`Component ${i}`,a,Q(wt(ar(e))));To(s,n,e),or(s,n,e)}var Ao=200;function Pl(t,n){let[e,r]=n.span,o=n.levels||r-e<Ao&&n.values?.every(Number.isInteger)?r-e:Ao,a=(r-e)/o||1,s=Object.assign(d("input"),{type:"range",min:"0",max:`${o}`});s.ariaLabel=n.name,s.addEventListener("input",()=>{t.choose({at:{...t.choice.at,[n.id]:e+a*s.valueAsNumber}})});let c=Object.assign(d("span","gp-name",n.name),{title:n.name}),u=d("b","gp-name");function f(){let l=t.choice.at[n.id]??n.typical??e;s.valueAsNumber=(l-e)/a,s.ariaValueText=mt(n,l),D(u,s.ariaValueText)}return{node:d("label","gp-slider",c,u,s),draw:f}}function No(t){let n=d("div","gp-sliders"),e=Y(),r=[];function i(o){n.hidden=o.length===0,e(t.snapshot.run,o.map(({id:a})=>a))&&(r=o.map(a=>Pl(t,a)),n.replaceChildren(...r.map(a=>a.node)));for(let a of r)a.draw()}return{node:n,draw:i}}var Eo={mean:["#2b1a5e","#33508f","#24868e","#3fb57a","#a5d94a","#fbe94a"],sd:["#1a1238","#5b1a78","#a8327d","#ea5f5f","#fda873","#fcf3bd"]},Ro=168,$o=t=>Cn({...t,domain:t.span});function Ll({values:t,columns:n},e){let r=[n,t.length/n],i=(o,a)=>{let s=r[a],c=e[a].levels?Math.floor(o*s):o*(s-1);return[Math.floor(c),Math.min(Math.ceil(c),s-1),c%1]};return(o,a)=>{let[s,c,u]=i(o,0),[f,l,h]=i(a,1),p=g=>t[g*n+s]*(1-u)+t[g*n+c]*u;return p(f)*(1-h)+p(l)*h}}function Dl(t,n,e,r){let i=fi(Eo[t.layer]),o=Array.from({length:256},(l,h)=>[...(i(h/255).match(/\d+/g)??[]).map(Number),255]),[a,s]=n.map(l=>l.levels?3*Ro:Ro),c=new ImageData(a,s),u=Ll(t,n);for(let l=0;l<a*s;l++){let[h,p]=[l%a,Math.floor(l/a)],g=u((h+.5)/a,1-(p+.5)/s),y=Math.round(255*(g-e)/(r-e||1));c.data.set(o[y]??[],4*l)}let f=Object.assign(d("canvas"),{width:a,height:s});return f.getContext("2d")?.putImageData(c,0,0),f.toDataURL()}function Po(t,n,e,r,i){let[o,a]=r,{values:s,columns:c,label:u}=i,f=`Heat map of ${u} over ${o.name} and ${a.name}. Arrow keys read out values.`,l=n.begin(f,$o(o),$o(a)),[h=0,p=1]=At(s),g=v=>pn(v,p-h||1);l.layer.append("image").attr("class","gp-heat").attr("width",l.width).attr("height",l.height).attr("preserveAspectRatio","none").attr("href",Dl(i,r,h,p));let[y,w]=[Vt(o),Vt(a,.754878)];gt(l,"gp-halo",y,w).attr("stroke-width",4.6),gt(l,"gp-on-heat",y,w).attr("stroke-width",2.8);let _=({span:[v,m],levels:S},N,L)=>S?N:v+(m-v)*N/(L-1),b=s.map((v,m)=>_(o,m%c,c)),T=s.map((v,m)=>_(a,Math.floor(m/c),s.length/c));e.aim(l,{xs:y,ys:w,describe:v=>t.describeRow(v,r)},{xs:b,ys:T,fillsPlane:!0,describe:v=>({title:`${u} ${g(s[v])}`,facts:[[o.name,mt(o,b[v])],[a.name,mt(a,T[v])]]})});let k=d("i","gp-ramp");return k.style.background=`linear-gradient(to right, ${Eo[i.layer]})`,[d("span","gp-key",d("b","",u),g(h),k,g(p))]}var sr=t=>t?.typical!==void 0;function Il(t,n,e){let{curves:r,surfaces:i,revision:o}=t.snapshot,{layer:a,at:s}=t.choice,c=t.axisId??"",u=n?{surface:i?.find(w=>`${w.axes}`==`${[c,n]}`&&w.layer===a)}:{curve:r?.[c]},f=n?Object.keys(s).length===0:!e;if(!t.can("answer")||f&&(u.curve||u.surface))return{answer:u,current:!0};let l=n?{axis:c,second:n,layer:a,at:s}:{axis:c,at:e?s:null},{answer:h={},current:p}=t.kernel.ask("picture",l,o);return t.remember(h.axes),{answer:`${h.axes?.map(({id:w})=>w)}`==`${n?[c,n]:c}`||p?h:u,current:p}}function Ul(){let t=Y(),n=[0,1];return(e,r,i)=>{if(t(e,r)&&(n=wt(r,.06)),!i)return n;let[o,a]=wt(r,r[0]<r[1]?.35:1e9),[s,c]=ar(i),[u,f]=wt([Math.min(s,r[0]),Math.max(c,r[1])]);return n=[s<n[0]?Math.max(u,o):n[0],c>n[1]?Math.min(f,a):n[1]],n}}function Hl(t){let n=ge("Input on the horizontal axis",a=>t.choose({axis:a})),e=ge("Second input, for a heat map",a=>t.choose({axis:t.axisId,second:a||void 0})),r=Nn("Heat map of",[["mean","mean","Colour by the posterior mean."],["sd","sd","Colour by the posterior sd: where the model is unsure."]],a=>t.choose({layer:a})),i=Nn("Other inputs",[["averaged","average","Average over the other inputs, as they occur in the data."],["set","sliders","Hold the other inputs at values that you set."]],a=>t.choose({others:a})),o=Nn("Rows",[["adjusted","adjusted","Draw each row as the curve plus its residual, which takes out what the other inputs explain."],["observed","observed","Draw each row at its observed response, which the other inputs move too."]],a=>t.choose({rows:a}));return{first:n,second:e,layer:r,others:i,rows:o}}function Lo(t){let n=Ct("prediction","Prediction"),{first:e,second:r,layer:i,others:o,rows:a}=Hl(t),s=new K("prediction"),c=new Xt(t,s),u=d("div","gp-components"),f=No(t),l=d("span","gp-caption"),h=d("span","gp-legend"),p=d("span","gp-choosers","along",e.node,r.node);n.head.append(p,d("span","gp-end",i.node,o.node));let g=d("div","gp-footer",h,d("span","gp-end",a.node));n.body.append(l,s.node,g,u,f.node);let y=Y(),w=Y(),_=Ul();function b(){let{surfaces:m=[]}=t.snapshot,S=N=>m.some(L=>`${L.axes}`==`${[t.axisId,N]}`);return sr(t.axis())?t.axes.filter(N=>N.id!==t.axisId&&sr(N)&&(t.can("answer")||S(N.id))):[]}function T(m,S,N){let L=(E,z="")=>E.map(({id:C,name:I})=>[C,z+I]);e.set(L(t.axes.filter(({id:E})=>t.canShow(E))),t.axisId??""),r.set([["","alone"],...L(m,"and ")],S?.id??""),r.node.hidden=m.length===0,i.set(t.choice.layer),i.node.hidden=!S,o.set(t.choice.others),o.node.hidden=!!S||m.length===0||!t.can("answer"),a.set(t.choice.rows),f.draw(N?m.filter(E=>E!==S):[])}function k(m,S){let N=S.map(()=>new K("component"));u.replaceChildren(...N.map(({node:L})=>L));for(let[L,E]of S.entries())So(N[L],m,E)}function v(){let{response:m,pending:S,run:N,status:L,check:E}=t.snapshot;n.show(!!m,S?.prediction),D(n.heading,m?.title??"Prediction"),p.hidden=!m;let C=b().find(({id:Pt})=>Pt===t.choice.second),I=t.choice.others==="set"&&(!t.axis()||sr(t.axis())),{answer:U,current:nt}=Il(t,C?.id,I);T(b(),t.axis(C?.id??""),t.can("answer")&&(I||!!C));let{curve:J,surface:ot,error:Mt}=U,dt=!nt&&t.kernel.isLate("picture");n.node.ariaBusy=`${!nt}`,n.node.classList.toggle("gp-late",dt);let X=dt?"Waiting for the kernel\u2026":Mt??(J??ot)?.caption;D(l,X??""),a.node.hidden=!J?.adjusted,u.hidden=!J?.components;let kt=t.axis();if(!kt||!m||!y(N,kt.id,C?.id,U,t.choice.rows,!E,s.size))return;let jt;if(ot&&C)jt=Po(t,s,c,[kt,C],ot);else{let Pt=[N,kt.id,I,L==="sampling"],he=_(Pt,J?.domain??m.domain,J);jt=Co(t,s,c,kt,J,he)}w(jt.map(Pt=>Pt.outerHTML))&&(h.replaceChildren(...jt),t.redraw()),k(kt,J?.components??[])}return{node:n.node,draw:v}}var Do=`.gpwidget {
  .gp-chart {
    position: relative;
    flex: 1;
    min-width: 0;
    min-height: 100px;
    > svg {
      position: absolute;
      width: 100%;
      max-width: none;
      height: 100%;
      overflow: visible;
    }
  }
  [data-chart^="histogram"] {
    flex-grow: 1.35;
  }
  [data-chart="prediction"] {
    min-height: clamp(260px, 24cqw, 360px);
  }
  [data-chart="component"] {
    min-height: 120px;
  }
  [data-panel="check"] .gp-chart {
    min-height: clamp(200px, 16cqw, 250px);
  }
  .gp-late .gp-area {
    opacity: 0.4;
  }

  text {
    fill: var(--gp-muted);
    font-size: 10.5px;
    text-anchor: middle;
  }
  .gp-tick-up {
    text-anchor: end;
  }
  .gp-label {
    fill: var(--gp-ink);
    font-size: 11.5px;
  }
  path {
    fill: none;
  }
  .gp-gridlines {
    stroke: color-mix(in srgb, var(--gp-ink) 7%, var(--gp-paper));
  }
  .gp-baseline {
    stroke: color-mix(in srgb, var(--gp-ink) 28%, var(--gp-paper));
  }
  .gp-bars,
  .gp-band,
  .gp-expected {
    fill: var(--gp-blue);
  }
  .gp-bars {
    fill-opacity: 0.85;
  }
  .gp-tails,
  .gp-confidence {
    fill-opacity: calc(0.32 * var(--gp-tint, 1));
  }
  .gp-prediction {
    fill-opacity: calc(0.15 * var(--gp-tint, 1));
  }
  .gp-expected {
    fill-opacity: calc(0.08 * var(--gp-tint, 1));
  }
  .gp-mean {
    stroke: var(--gp-blue);
    stroke-linejoin: round;
    stroke-width: 2.2;
  }
  [data-chart="component"] .gp-mean {
    stroke-width: 1.5;
  }
  .gp-prior {
    stroke: var(--gp-orange);
    stroke-dasharray: 5 3;
    stroke-width: 1.8;
  }
  .gp-trace {
    stroke-linejoin: bevel;
    stroke-opacity: 0.7;
    stroke-width: 0.9;
  }
  .gp-chain-0 {
    stroke: var(--gp-blue);
  }
  .gp-chain-1 {
    stroke: var(--gp-green);
  }
  .gp-chain-2 {
    stroke: var(--gp-pink);
  }
  .gp-chain-3 {
    stroke: var(--gp-muted);
  }
  .gp-dots {
    stroke-linecap: round;
  }
  .gp-rows,
  .gp-rug {
    stroke: var(--gp-ink);
    stroke-opacity: calc(0.42 * var(--gp-tint, 1));
  }
  .gp-histogram {
    fill: var(--gp-ink);
    fill-opacity: 0.1;
  }
  .gp-far {
    stroke-opacity: calc(0.13 * var(--gp-tint, 1));
  }
  .gp-near {
    stroke-opacity: 0.75;
  }
  .gp-inside {
    stroke: var(--gp-blue);
    stroke-opacity: calc(0.6 * var(--gp-tint, 1));
  }
  .gp-outside {
    stroke: var(--gp-orange);
  }
  .gp-halo {
    stroke: #0005;
  }
  .gp-on-heat {
    stroke: #fffd;
  }
  .gp-reference {
    stroke: var(--gp-muted);
    stroke-dasharray: 3 3;
  }
  .gp-gap {
    rect {
      fill: var(--gp-paper);
      fill-opacity: 0.35;
    }
    path {
      stroke: var(--gp-ink);
      stroke-opacity: calc(0.1 * var(--gp-tint, 1));
    }
  }
  .gp-ring {
    fill: none;
    stroke: var(--gp-ink);
    stroke-width: 2;
    filter: drop-shadow(0 0 1px var(--gp-paper));
  }

  .gp-legend {
    display: flex;
    flex-wrap: wrap;
    gap: 2px 12px;
  }
  .gp-key {
    display: flex;
    align-items: center;
    gap: 5px;
    color: var(--gp-muted);
    font-size: 11px;
    white-space: nowrap;
    i {
      width: 12px;
      height: 9px;
      border-radius: 2px;
    }
    .gp-ramp {
      width: 120px;
    }
    .gp-swatch-bars {
      background: var(--gp-blue);
    }
    .gp-swatch-confidence {
      background: color-mix(in srgb, var(--gp-blue) calc(45% * var(--gp-tint, 1)), transparent);
    }
    .gp-swatch-prediction {
      background: color-mix(in srgb, var(--gp-blue) calc(18% * var(--gp-tint, 1)), transparent);
    }
    .gp-swatch-prior {
      height: 0;
      border-top: 2px dashed var(--gp-orange);
      border-radius: 0;
    }
    .gp-swatch-chains {
      height: 7px;
      border-block: 2px solid var(--gp-blue);
      border-bottom-color: var(--gp-green);
      border-radius: 0;
    }
    .gp-swatch-gap {
      background: repeating-linear-gradient(135deg, var(--gp-muted) 0 0.6px, transparent 0 3.5px);
    }
    .gp-swatch-rows,
    .gp-swatch-outside {
      width: 6px;
      height: 6px;
      border-radius: 50%;
      background: var(--gp-muted);
    }
    .gp-swatch-outside {
      background: var(--gp-orange);
    }
  }

  /* A gauge: <b> marks the estimate at --mid, <i> the interval from --low to --high. */
  .gp-gauge {
    position: relative;
    flex: 1;
    height: 6px;
    border-radius: 3px;
    background: color-mix(in srgb, var(--gp-ink) 8%, transparent);
    > * {
      position: absolute;
      inset: 0;
      border-radius: inherit;
    }
    b {
      width: var(--mid);
      background: var(--gp-blue);
    }
    i {
      inset: 2px calc(100% - var(--high)) 2px var(--low);
      background: var(--gp-ink);
    }
  }
  .gp-gauge-inclusion b {
    background: var(--gp-green);
  }
  .gp-gauge-lengthscale {
    height: 2px;
    &::before {
      content: "";
      position: absolute;
      inset: -3px auto -3px var(--notch);
      border-left: 1px solid color-mix(in srgb, var(--gp-ink) 30%, transparent);
    }
    i {
      inset-block: -1px;
      background: color-mix(in srgb, var(--gp-blue) 50%, transparent);
    }
    b {
      inset: -2.5px auto auto calc(var(--mid) - 3.5px);
      width: 7px;
      height: 7px;
      border-radius: 50%;
    }
  }
  .gp-gauge-coverage {
    flex: none;
    height: 4px;
    i {
      inset-block: -2px;
      width: 1.5px;
    }
  }
  .gp-coverages {
    display: flex;
    gap: 14px;
  }
  .gp-coverage {
    display: flex;
    flex-direction: column;
    gap: 2px;
    color: var(--gp-muted);
    font-size: 11px;
    white-space: nowrap;
  }
}
`;var Io=`.gpwidget {
  button,
  select,
  input {
    margin: 0;
    padding: 0;
    border: 0;
    background: none;
    color: inherit;
    font: inherit;
  }
  button:enabled {
    cursor: pointer;
  }
  :focus-visible {
    border-radius: 4px;
    outline: 2px solid var(--gp-blue);
    outline-offset: 1px;
  }
  span[data-help] {
    cursor: help;
  }
  .gp-button,
  .gp-select,
  .gp-search {
    height: 26px;
    padding: 0 10px;
    border: 1px solid color-mix(in srgb, var(--gp-ink) 20%, var(--gp-paper));
    border-radius: 6px;
    background: var(--gp-paper);
    color: var(--gp-ink);
    &:hover {
      border-color: var(--gp-blue);
    }
  }
  .gp-select {
    field-sizing: content;
    max-width: clamp(140px, 17cqw, 260px);
    padding: 0 4px;
    text-overflow: ellipsis;
  }
  .gp-search {
    width: 140px;
  }
  .gp-choosers {
    display: flex;
    align-items: center;
    gap: 6px;
    color: var(--gp-muted);
  }
  .gp-toggle {
    display: flex;
    padding: 2px;
    border-radius: 7px;
    background: color-mix(in srgb, var(--gp-ink) 7%, var(--gp-paper));
    color: var(--gp-muted);
    button {
      padding: 2px 8px;
      border-radius: 5px;
    }
    [aria-pressed="true"] {
      background: var(--gp-paper);
      box-shadow: 0 0 0 1px var(--gp-rule);
      color: var(--gp-ink);
    }
  }

  .gp-sliders {
    display: grid;
    grid-template-columns: repeat(auto-fill, minmax(clamp(128px, 12cqw, 180px), 1fr));
    gap: 6px 16px;
    padding: 8px 10px;
    border-radius: 6px;
    background: var(--gp-wash);
  }
  .gp-slider {
    display: grid;
    grid-template-columns: minmax(30%, 1fr) auto;
    gap: 0 6px;
    color: var(--gp-muted);
    input {
      grid-column: span 2;
      width: 100%;
      height: 16px;
      appearance: none;
      background: linear-gradient(var(--gp-rule) 0 0) center / 100% 4px no-repeat;
      cursor: pointer;
    }
    input::-webkit-slider-thumb {
      width: 12px;
      height: 12px;
      appearance: none;
      border-radius: 50%;
      background: var(--gp-blue);
    }
    input::-moz-range-thumb {
      width: 12px;
      height: 12px;
      border: 0;
      background: var(--gp-blue);
    }
  }

  .gp-tooltip {
    position: absolute;
    z-index: 2;
    width: max-content;
    max-width: 280px;
    padding: 7px 10px;
    border: 1px solid var(--gp-rule);
    border-radius: 7px;
    background: color-mix(in srgb, var(--gp-ink) 2%, var(--gp-paper));
    box-shadow: 0 4px 16px #0003;
    overflow-wrap: anywhere;
    pointer-events: none;
  }
  .gp-fact {
    display: flex;
    justify-content: space-between;
    gap: 14px;
    span {
      color: var(--gp-muted);
    }
  }

  .gp-scroll {
    max-height: 256px;
    margin: 0 -8px;
    overflow-y: auto;
    scrollbar-color: var(--gp-rule) transparent;
    scrollbar-width: thin;
  }
  [data-chart="profile"]:not([hidden]) + .gp-scroll {
    max-height: 152px;
  }
  /* Spelled out, because the notebook styles every table in a saved output. */
  .gp-scroll table {
    width: 100%;
    margin: 0;
    border-collapse: separate;
    border-spacing: 0;
    color: inherit;
    font-size: inherit;
    table-layout: fixed;
    :is(th, td) {
      height: 25px;
      padding: 0 8px;
      font-weight: normal;
      text-align: left;
    }
    thead th {
      position: sticky;
      top: 0;
      z-index: 1;
      border-bottom: 1px solid var(--gp-rule);
      background: var(--gp-paper);
      color: var(--gp-muted);
      white-space: nowrap;
    }
    tbody tr {
      background: none;
      &:has(button:enabled):hover {
        background: var(--gp-wash);
        cursor: pointer;
      }
      &.gp-chosen.gp-chosen {
        background: color-mix(in srgb, var(--gp-blue) 11%, var(--gp-paper));
        th {
          box-shadow: inset 2px 0 var(--gp-blue);
          font-weight: 600;
        }
      }
      button {
        display: block;
        max-width: 100%;
      }
    }
  }
  .gp-column-lengthscale {
    width: 29%;
  }
  .gp-column-inclusion {
    width: 20%;
  }
  .gp-column-share {
    width: 23%;
  }
  [aria-sort] button {
    color: var(--gp-ink);
  }
  [aria-sort="ascending"] button::after {
    content: " \u2191" / "";
  }
  [aria-sort="descending"] button::after {
    content: " \u2193" / "";
  }
  .gp-unlikely {
    color: var(--gp-muted);
    .gp-gauge {
      opacity: 0.55;
    }
  }
  .gp-reading {
    display: flex;
    align-items: center;
    gap: 6px;
  }
  .gp-value {
    min-width: 31px;
    text-align: right;
    white-space: nowrap;
    &:has(+ .gp-gauge-lengthscale) {
      min-width: 44px;
    }
  }
}
`;var Uo=`/* Colours come from JupyterLab's theme; the accents are chosen for colour-blind readers. */
.gpwidget {
  --gp-paper: var(--jp-layout-color0, #fff);
  --gp-ink: var(--jp-ui-font-color0, #14181f);
  --gp-muted: color-mix(in srgb, var(--gp-ink) 62%, var(--gp-paper));
  --gp-rule: color-mix(in srgb, var(--gp-ink) 12%, var(--gp-paper));
  --gp-wash: color-mix(in srgb, var(--gp-ink) 3.5%, var(--gp-paper));
  /* A little ink darkens an accent on white and lightens it on black. */
  --gp-blue: color-mix(in srgb, #3b7df5 86%, var(--gp-ink));
  --gp-orange: color-mix(in srgb, #f28a1a 92%, var(--gp-ink));
  --gp-green: color-mix(in srgb, #0fb487 84%, var(--gp-ink));
  --gp-pink: color-mix(in srgb, #e06fb0 90%, var(--gp-ink));
  --gp-red: color-mix(in srgb, #ee4b3c 88%, var(--gp-ink));
  position: relative;
  container-type: inline-size;
  box-sizing: border-box;
  width: 100%;
  max-width: 1600px;
  overflow: hidden;
  border: 1px solid var(--gp-rule);
  border-radius: 10px;
  background: var(--gp-paper);
  color: var(--gp-ink);
  font: 12px / 1.4 var(--jp-ui-font-family, system-ui, sans-serif);
  font-variant-numeric: tabular-nums;
  text-align: left;

  * {
    box-sizing: border-box;
  }
  /* biome-ignore-start lint/complexity/noImportantStyles: hidden must beat every display rule */
  [hidden] {
    display: none !important;
  }
  /* biome-ignore-end lint/complexity/noImportantStyles: as above */
  b {
    color: var(--gp-ink);
    font-weight: 600;
  }
  .gp-muted {
    color: var(--gp-muted);
  }
  .gp-name {
    min-width: 0;
    overflow: hidden;
    text-overflow: ellipsis;
    white-space: nowrap;
  }
  .gp-end {
    display: flex;
    gap: 2px 12px;
    margin-left: auto;
  }

  .gp-header {
    --gp-tone: var(--gp-muted);
    background: var(--gp-wash);
    &[data-tone="busy"] {
      --gp-tone: var(--gp-blue);
    }
    &[data-tone="good"] {
      --gp-tone: var(--gp-green);
    }
    &[data-tone="warn"] {
      --gp-tone: var(--gp-orange);
    }
    &[data-tone="bad"] {
      --gp-tone: var(--gp-red);
    }
  }
  .gp-bar,
  .gp-state {
    display: flex;
    flex-wrap: wrap;
    align-items: center;
    gap: 8px 14px;
  }
  .gp-bar {
    padding: 12px 16px;
  }
  .gp-state {
    min-height: 26px;
  }
  .gp-identity {
    flex: 1 1 300px;
    min-width: 0;
  }
  .gp-title {
    font-size: 16px;
    font-weight: 600;
    letter-spacing: -0.01em;
    overflow-wrap: anywhere;
  }
  .gp-facts {
    color: var(--gp-muted);
  }
  .gp-verdict {
    padding: 3px 11px 3px 9px;
    border-radius: 12px;
    background: color-mix(in srgb, var(--gp-tone) 15%, var(--gp-paper));
    color: color-mix(in srgb, var(--gp-tone) 62%, var(--gp-ink));
    font-weight: 600;
    white-space: nowrap;
    &::before {
      content: "";
      display: inline-block;
      width: 7px;
      height: 7px;
      margin: 0 6px 1px 0;
      border-radius: 50%;
      background: var(--gp-tone);
    }
  }
  .gp-statistics {
    display: flex;
    flex-wrap: wrap;
    gap: 2px 14px;
    color: var(--gp-muted);
    white-space: nowrap;
  }
  .gp-message {
    max-height: 120px;
    padding: 8px 16px;
    overflow: auto;
    border-top: 1px solid var(--gp-rule);
    background: color-mix(in srgb, var(--gp-tone) 9%, var(--gp-paper));
    overflow-wrap: anywhere;
    white-space: pre-wrap;
  }

  .gp-grid {
    display: flex;
    flex-wrap: wrap;
    /* Hides the left border of the first panel in each row. */
    margin-left: -1px;
  }
  .gp-panel {
    display: flex;
    flex: 1 1 100%;
    flex-direction: column;
    min-width: 0;
    padding: 10px 16px 12px;
    border-top: 1px solid var(--gp-rule);
    border-left: 1px solid var(--gp-rule);
  }
  .gp-panel-head,
  .gp-footer {
    display: flex;
    flex-wrap: wrap;
    align-items: center;
    gap: 4px 8px;
    min-height: 26px;
  }
  .gp-heading {
    font-size: 13px;
    font-weight: 600;
  }
  .gp-panel-body {
    display: flex;
    flex: 1;
    flex-direction: column;
    gap: 4px;
    margin-top: 4px;
  }
  .gp-pending {
    display: grid;
    flex: 1;
    place-items: center;
    min-height: 64px;
    margin-top: 4px;
    padding: 12px;
    border-radius: 6px;
    background: var(--gp-wash);
    color: var(--gp-muted);
    text-align: center;
  }
  .gp-pair {
    display: flex;
    flex: 1;
    gap: 16px;
  }
  .gp-parameter {
    display: flex;
    flex: 1;
    flex-direction: column;
    padding-top: 4px;
    &.gp-fixed {
      flex: none;
    }
  }
  .gp-line {
    display: flex;
    justify-content: space-between;
    gap: 12px;
    white-space: nowrap;
  }
  .gp-caption {
    color: var(--gp-muted);
  }
  .gp-choices {
    display: grid;
    grid-template-columns: repeat(auto-fill, minmax(max(84px, 28%), 1fr));
    gap: 6px 12px;
    margin-top: auto;
    padding: 10px 12px;
    border-radius: 6px;
    background: var(--gp-wash);
    overflow-wrap: anywhere;
    span {
      display: block;
      font-size: 11px;
    }
  }
  .gp-components {
    display: grid;
    grid-template-columns: repeat(auto-fit, minmax(130px, 1fr));
    gap: 4px 14px;
  }

  @container (min-width: 800px) {
    .gp-panel {
      flex-basis: 58%;
    }
    [data-panel="posterior"],
    [data-panel="inputs"] {
      flex-basis: 42%;
    }
    .gp-grid:has(.gp-panel-body:not([hidden])) [data-panel="check"] .gp-pending {
      min-height: 234px;
    }
  }
}

/* Tints need more colour on a dark ground. */
[data-jp-theme-light="false"] .gpwidget {
  --gp-tint: 1.45;
}

/* In a reopened notebook the saved dashboard stands in for the widget's "model not found". */
.jp-OutputArea-child:has(+ .jp-OutputArea-child .gpwidget-still .gpwidget)
  > .jupyter-widgets:not(:has(*)) {
  display: none;
}
`;function An(t){return JSON.parse(t,(n,e)=>{if(typeof e?.float32!="string")return e;let r=Uint8Array.from(atob(e.float32),i=>i.charCodeAt(0));return Array.from(new Float32Array(r.buffer),i=>e.offset+e.unit*i)})}var Ho=1500,ce=class{constructor(n,e){this.model=n;this.onChange=e;n.on("msg:custom",this.receive),this.tell("open")}model;onChange;view=Math.random().toString(36).slice(2);exchanges=new Map;tell(n,e={}){try{this.model.send({type:n,view:this.view,...e})}catch{}}ask(n,e,r){let i=this.exchanges.get(n)??{};this.exchanges.set(n,i);let o=JSON.stringify(e),a=i.answered?.key===o;return!i.open&&!(a&&i.answered?.revision===r)&&(i.open={key:o,revision:r,since:performance.now()},this.tell(n,e),setTimeout(()=>i.open&&this.onChange(),Ho+50)),{answer:i.answered?.answer,current:a}}isLate(n){let e=this.exchanges.get(n)?.open;return e!==void 0&&performance.now()-e.since>Ho}forget(){this.exchanges.clear()}close(){this.model.off("msg:custom",this.receive),this.forget(),this.tell("close")}receive=n=>{let e=this.exchanges.get(n.topic);n.view!==this.view||!e?.open||(e.answered={...e.open,answer:An(n.answer)},e.open=void 0,this.onChange())}};var le=class{constructor(n){this.root=n;this.node.role="tooltip",this.node.ariaLive="polite",this.hide(),n.append(this.node);for(let e of["pointerover","focusin"])n.addEventListener(e,r=>this.explain(r));for(let e of["pointerout","focusout","click"])n.addEventListener(e,r=>{this.subject?.contains(r.target)&&this.hide()});n.addEventListener("keydown",e=>e.key==="Escape"&&this.hide())}root;node=d("div","gp-tooltip");subject;show(n,e,r){if(typeof n=="string")this.node.replaceChildren(n);else{let a=n.facts.map(([s,c])=>d("div","gp-fact",d("span","",s),c));this.node.replaceChildren(d("strong","",n.title),...a)}this.subject=void 0,this.node.hidden=!1;let i=this.root.getBoundingClientRect(),o=(a,s,c)=>`${Math.max(a+s+20>c?a-s-12:a+12,4)}px`;this.node.style.left=o(e-i.left,this.node.offsetWidth,i.width),this.node.style.top=o(r-i.top,this.node.offsetHeight,i.height)}hide(){this.node.hidden=!0}explain(n){let e=n.target.closest("[data-help]");if(!e?.dataset.help)return;let r=e.getBoundingClientRect();this.show(e.dataset.help,r.left+Math.min(r.width/2,40),r.bottom-6),this.subject=e}};var Fo=()=>({layer:"mean",others:"averaged",rows:"adjusted",at:{}}),fe=class{constructor(n,e,r){this.model=n;this.redraw=r;this.snapshot=An(n.get("snapshot")),this.kernel=new ce(n,r),this.tooltip=new le(e)}model;redraw;snapshot;choice=Fo();kernel;tooltip;highlighters=[];fetched=new Map;readSnapshot(){let n=this.snapshot.run;this.snapshot=An(this.model.get("snapshot")),this.snapshot.run!==n&&(this.choice=Fo(),this.fetched.clear(),this.kernel.forget())}choose(n){Object.assign(this.choice,n),this.choice.second===this.axisId&&(this.choice.second=void 0),this.redraw()}can(n){return this.snapshot.abilities.includes(n)}canShow(n){return this.can("answer")||this.snapshot.curves?.[n]!==void 0}get axisId(){let{axis:n}=this.choice;return n&&this.canShow(n)?n:this.snapshot.lead}get axes(){let n=this.snapshot.axes??[],e=[...this.fetched.values()].filter(r=>!n.some(i=>i.id===r.id));return[...n,...e]}axis(n=this.axisId){return this.axes.find(e=>e.id===n)}remember(n=[]){for(let e of n)this.fetched.set(e.id,e)}highlight(n){for(let e of this.highlighters)e(n)}formatResponse(n){let[e,r]=this.snapshot.response?.domain??[0,1];return pn(n,r-e)}describeRow(n,e=[this.axis()]){let{rows:r,response:i,check:o}=this.snapshot,a=[];for(let s of e)s?.values&&a.push([s.name,mt(s,s.values[n])]);return r?.y&&i&&a.push([i.label,this.formatResponse(r.y[n])]),o&&(a.push([o.fitLabel,o.observed?o.fit[n].toFixed(3):this.formatResponse(o.fit[n])]),a.push([o.residualLabel,o.residual[n].toFixed(2)])),{title:`Row ${r?.labels[n]}`,facts:a}}};function Oo({model:t,el:n}){let e=d("div","gpwidget mathjax_ignore tex2jax_ignore");e.role="group",e.ariaLabel="Gaussian-process dashboard",e.dataset.lmSuppressShortcuts="true";let r=0,i=!1,o=()=>{r||=requestAnimationFrame(u)},a=new fe(t,e,o),s=wo(a),c=[ko,Lo,Mo,vo].map(h=>h(a));e.prepend(s.node,d("div","gp-grid",...c.map(h=>h.node)));function u(){r=0,i&&a.readSnapshot(),i=!1;for(let h of[s,...c])h.draw();e.dataset.status=a.snapshot.status}function f(){i=!0,o()}n.append(d("style","",Uo,Io,Do,t.get("_hide_still")),e),t.on("change:snapshot",f);let l=new ResizeObserver(o);return l.observe(e),u(),()=>{cancelAnimationFrame(r),l.disconnect(),t.off("change:snapshot",f),a.kernel.close(),n.replaceChildren()}}function Yl(t,n){let e=()=>{},i={get:a=>a==="snapshot"?JSON.stringify(n):"",on:e,off:e,send:e},o;new ResizeObserver(()=>{let a=t.clientWidth>0;a!==(o!==void 0)&&requestAnimationFrame(()=>{o?.(),t.replaceChildren(),o=a?Oo({model:i,el:t}):void 0})}).observe(t)}return Go(zl);})();
